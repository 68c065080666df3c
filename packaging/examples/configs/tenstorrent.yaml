# The agent, tt-kmd and firmware on Tenstorrent nodes, with the images of the vendor's
# tt-k8s-driver-manager. Written from that project's source, and never run with its images or on
# real chips: choose versions, pin each image's tag, and try one node first.
apiVersion: polydra.dev/v1alpha1
kind: AcceleratorConfig
metadata:
  name: tenstorrent
spec:
  nodeSelector:
    # From Node Feature Discovery, which needs no driver for it.
    feature.node.kubernetes.io/pci-1200_1e52.present: "true"
  backends:
    tpu: {enabled: false}
    furiosa: {enabled: false}
  rollout:
    backend: tt
    upgradePolicy:
      autoUpgrade: false
      maxParallelUpgrades: 1
      maxUnavailable: 25%
    driver:
      version: 2.9.0
      # It builds against the node's kernel headers, from a clone of tt-kmd.
      image: ghcr.io/tenstorrent/tt-k8s-driver-manager-builder
      # The image is made for a DaemonSet, and sleeps where a Job has to end.
      command:
        - sh
        - -c
        - sed 's/exec sleep infinity/exit 0/' /entrypoint.sh >/tmp/once && exec sh /tmp/once
      env:
        - {name: TT_KMD_VERSION, value: $(TARGET_VERSION)}
      hostManagedIf:
        - sh
        - -c
        - test -d /var/lib/dkms/tenstorrent || ls /usr/src/tenstorrent-*/dkms.conf || exit 1
      mounts:
        - {hostPath: /lib/modules, mountPath: /lib/modules, readOnly: true}
        - {hostPath: /usr/src, mountPath: /usr/src, readOnly: true}
        - {hostPath: /var/lib/dkms, mountPath: /var/lib/dkms, readOnly: true, create: true}
        - {hostPath: /var/cache/tt-kmd, mountPath: /var/cache/tt-kmd, create: true}
        - {hostPath: /usr/local/bin, mountPath: /host/usr/local/bin}
        - {hostPath: /etc/udev/rules.d, mountPath: /host/etc/udev/rules.d}
    firmware:
      enabled: false
      version: 19.6.0
      # Later releases have one image for all tools, which takes `args: [flash]`.
      image: ghcr.io/tenstorrent/tt-k8s-driver-manager-flasher
      hostNetwork: true
      init:
        image: curlimages/curl:8.10.1
        command:
          - curl
          - --fail
          - --location
          - --output
          - /bundle/firmware.fwbundle
          - https://github.com/tenstorrent/tt-system-firmware/releases/download/v$(TARGET_VERSION)/fw_pack-$(TARGET_VERSION).fwbundle
      env:
        - {name: TT_FW_BUNDLE_PATH, value: /bundle/firmware.fwbundle}
        - {name: TT_FW_VERSION, value: $(TARGET_VERSION)}
        - {name: TT_FW_READBACK, value: $(TARGET_VERSION).0}
        - {name: TT_FLASH_ARGS, value: ""}
        - {name: TT_FORCE_WRITE, value: "false"}
        - {name: TT_CONTINUE_ON_READBACK_FAILURE, value: "false"}
      mounts:
        - {mountPath: /bundle}
        - {hostPath: /sys, mountPath: /sys}
        - {hostPath: /dev/hugepages, mountPath: /dev/hugepages}
