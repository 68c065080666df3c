# The agent, tt-kmd and firmware on Tenstorrent nodes, with the images of the vendor's
# tt-k8s-driver-manager. Written from that project's source, and never run with its images or on
# real chips: choose versions, pin each image's tag, and try one node first.
apiVersion: polydra.dev/v1alpha1
kind: AcceleratorConfig
metadata:
  name: tenstorrent
spec:
  nodeSelector:
    # From Node Feature Discovery or controller.node_labels, which need no driver for it.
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
    # The vendor's collector and fabric agent keep the chips open, and leave a node with these labels.
    drain:
      nodeLabels:
        tenstorrent.com/deploy.tt-telemetry: "false"
        tenstorrent.com/deploy.tt-fabric-manager: "false"
      podSelectors:
        - matchLabels: {app: tt-telemetry}
        - matchLabels: {ttfm.tenstorrent.com/component: agent}
    # The builder's image has tt-smi, which must be able to read every chip.
    validation:
      image: ghcr.io/tenstorrent/tt-k8s-driver-manager-builder
      command: [tt-smi, --snapshot, --snapshot_no_tty]
    # This needs no approval. It replaces /usr/local/bin/tt-smi on every selected node at once, also where
    # the host manages its own driver, so remove it while you try one node.
    tools:
      - name: tt-smi
        version: 5.2.0
        image: busybox:1.36
        init:
          image: curlimages/curl:8.10.1
          command:
            - curl
            - --fail
            - --location
            - --output
            - /download/tt-smi
            - https://github.com/tenstorrent/tt-smi/releases/download/v$(TARGET_VERSION)/tt-smi-$(TARGET_VERSION)-ubuntu-22.04
        command: [install, -m, "755", /download/tt-smi, /host/bin/tt-smi]
        mounts:
          - {mountPath: /download}
          - {hostPath: /usr/local/bin, mountPath: /host/bin}
    driver:
      version: 2.9.0
      # It builds against the node's kernel headers, from a clone of tt-kmd.
      image: ghcr.io/tenstorrent/tt-k8s-driver-manager-builder
      # The image is made for a DaemonSet: when it is done, it sleeps for ever.
      doneWhen:
        - sh
        - -c
        - grep -qxF "$TARGET_VERSION" /sys/module/tenstorrent/version && grep -qsxz 'infinit[y]' /proc/[0-9]*/cmdline
      env:
        - {name: TT_KMD_VERSION, value: $(TARGET_VERSION)}
        # With "true" and hostPID, it kills whatever still has a chip open after the drain.
        - {name: TT_FORCE_UNLOAD, value: "false"}
      hostManagedIf:
        - sh
        - -c
        - test -d /var/lib/dkms/tenstorrent || ls /usr/src/tenstorrent-*/dkms.conf || exit 1
      mounts:
        - {hostPath: /lib/modules, mountPath: /lib/modules, readOnly: true}
        - {hostPath: /usr/src, mountPath: /usr/src, readOnly: true}
        - {hostPath: /var/lib/dkms, mountPath: /var/lib/dkms, readOnly: true, create: true}
        - {hostPath: /var/cache/tt-kmd, mountPath: /var/cache/tt-kmd, create: true}
        - {hostPath: /dev, mountPath: /host/dev}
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
        # A downgrade needs --force here.
        - {name: TT_FLASH_ARGS, value: ""}
        # Otherwise a card that has newer firmware keeps it, and the node fails.
        - {name: TT_HOMOGENIZE_FIRMWARE_VERSIONS, value: "true"}
        - {name: TT_FORCE_WRITE, value: "false"}
        - {name: TT_CONTINUE_ON_READBACK_FAILURE, value: "false"}
      mounts:
        - {mountPath: /bundle}
        - {hostPath: /sys, mountPath: /sys}
        - {hostPath: /dev/hugepages, mountPath: /dev/hugepages}
