# The agent, kernel driver and firmware on Furiosa nodes that run Ubuntu 24.04, with the installer of
# the vendor's System Manager. It has never been run. Furiosa publishes the image's name, but not
# what it expects: the mounts and hostPID below are what a driver installer usually needs, and no
# switch between driver and firmware is known. Compare them with a pod of Furiosa's own operator,
# add its `command` and `env`, and make sure that the driver's Job writes no firmware and ends.
apiVersion: polydra.dev/v1alpha1
kind: AcceleratorConfig
metadata:
  name: furiosa
spec:
  # The image is built for one system, so each system needs a config.
  nodeSelector:
    feature.node.kubernetes.io/pci-1200_1ed2.present: "true"
    feature.node.kubernetes.io/system-os_release.ID: ubuntu
    feature.node.kubernetes.io/system-os_release.VERSION_ID: "24.04"
  backends:
    tpu: {enabled: false}
    tt: {enabled: false}
  rollout:
    backend: furiosa
    upgradePolicy:
      autoUpgrade: false
      maxParallelUpgrades: 1
      maxUnavailable: 25%
    driver:
      version: 2026.1.0
      image: docker.io/furiosaai/furiosa-system-manager-installer-ubuntu-24.04:2026.1.0
      hostPID: true
      hostManagedIf: [sh, -c, "ls -d /var/lib/dkms/furiosa* || exit 1"]
      mounts:
        - {hostPath: /lib/modules, mountPath: /lib/modules, readOnly: true}
        - {hostPath: /usr/src, mountPath: /usr/src, readOnly: true}
        - {hostPath: /var/lib/dkms, mountPath: /var/lib/dkms, readOnly: true, create: true}
    firmware:
      enabled: false
      version: 2026.1.0
      image: docker.io/furiosaai/furiosa-system-manager-installer-ubuntu-24.04:2026.1.0
      hostPID: true
      # New firmware runs only after the machine's power has been off.
      needsReboot: true
      mounts:
        - {hostPath: /sys, mountPath: /sys}
