# The agent, kernel driver and firmware on Furiosa nodes that run Ubuntu. It follows the vendor's guide
# to installing its packages, and has never run on real cards, so try one node first.
#
# Each node must have Furiosa's APT repository among its sources. The installers run the host's own
# apt-get. They do not use the images of Furiosa's System Manager, because Furiosa does not publish the
# commands, variables and mounts with which those install the driver or the firmware, or validate a card.
apiVersion: polydra.dev/v1alpha1
kind: AcceleratorConfig
metadata:
  name: furiosa
spec:
  nodeSelector:
    # From Node Feature Discovery or controller.node_labels, which need no driver for it.
    feature.node.kubernetes.io/pci-1200_1ed2.present: "true"
  backends:
    tpu: {enabled: false}
    tt: {enabled: false}
  rollout:
    backend: furiosa
    upgradePolicy:
      autoUpgrade: false
      maxParallelUpgrades: 1
      maxUnavailable: 25%
      # A flash takes up to five minutes for each card.
      installTimeoutSeconds: 3600
    driver:
      # `apt-cache madison furiosa-driver-rngd` lists the versions.
      version: 2026.3.1
      # A node with another system is reported, and left alone.
      imageByOS: [{osImage: Ubuntu, image: "busybox:1.36"}]
      hostPID: true
      command: [nsenter, -t, "1", -m, -u, -n, sh, -ec]
      args:
        - |
          apt-get update
          apt-get install -y --allow-downgrades build-essential "linux-headers-$(uname -r)" \
            "linux-modules-extra-$(uname -r)" "furiosa-driver-rngd=$TARGET_VERSION*" furiosa-smi
      env: [{name: DEBIAN_FRONTEND, value: noninteractive}]
      # The package does not promise to replace a module that is loaded.
      needsReboot: true
    firmware:
      enabled: false
      # 2026.3 or later: installing an earlier package flashes the cards by itself. If the cards then
      # report another number than the package has, put that in reportedVersion.
      version: 2026.3.0
      imageByOS: [{osImage: Ubuntu, image: "busybox:1.36"}]
      hostPID: true
      command: [nsenter, -t, "1", -m, -u, -n, sh, -ec]
      args:
        - |
          apt-get update
          apt-get install -y furiosa-firmware-tools-rngd "furiosa-firmware-image-rngd=$TARGET_VERSION*"
          # Without -f it asks a question, for ever.
          furiosa_rngd_updater_all -f "/usr/lib/firmware/furiosa-rngd/rngd_fw_v$TARGET_VERSION.bin"
      env: [{name: DEBIAN_FRONTEND, value: noninteractive}]
      # New firmware runs only after the machine's power has been off.
      needsReboot: true
    validation:
      image: busybox:1.36
      hostPID: true
      command: [nsenter, -t, "1", -m, furiosa-smi, info]
