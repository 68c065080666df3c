# The agent and the kernel driver on NVIDIA nodes that run Ubuntu, without the GPU Operator. It has never
# run on real GPUs, so try one node first.
#
# The installer runs the host's own apt-get. Nodes with NVSwitches also need Fabric Manager, in exactly
# the driver's version.
apiVersion: polydra.dev/v1alpha1
kind: AcceleratorConfig
metadata:
  name: nvidia
spec:
  nodeSelector:
    # From Node Feature Discovery or controller.node_labels, which need no driver for it. A GPU with a
    # display output has the class 0300 instead.
    feature.node.kubernetes.io/pci-0302_10de.present: "true"
  backends:
    nvidia: {enabled: true}
    tpu: {enabled: false}
    tt: {enabled: false}
    furiosa: {enabled: false}
  rollout:
    backend: nvidia
    upgradePolicy:
      autoUpgrade: false
      maxParallelUpgrades: 1
      maxUnavailable: 25%
    driver:
      # `apt-cache madison nvidia-headless-550-server` lists the versions. GPUs publish this one as
      # 550.163.1, which the controller takes for the same.
      version: 550.163.01
      # A node with another system is reported, and left alone.
      imageByOS: [{osImage: Ubuntu, image: "busybox:1.36"}]
      hostPID: true
      command: [nsenter, -t, "1", -m, -u, -n, sh, -ec]
      # The agent has closed NVML by now. If anything else has a GPU open, the node fails at modprobe -r,
      # before any package has changed. Name such programs in rollout.drain, or stop them here.
      args:
        - |
          branch="${TARGET_VERSION%%.*}-server"
          apt-get update
          systemctl stop nvidia-persistenced || true
          for module in nvidia_peermem nvidia_uvm nvidia_drm nvidia_modeset nvidia; do
            [ ! -d "/sys/module/$module" ] || modprobe -r "$module"
          done
          apt-get install -y --allow-downgrades "linux-headers-$(uname -r)" \
            "nvidia-headless-$branch=$TARGET_VERSION*" "nvidia-utils-$branch=$TARGET_VERSION*"
          modprobe nvidia_uvm
          systemctl start nvidia-persistenced
      env: [{name: DEBIAN_FRONTEND, value: noninteractive}]
    # This is an ordinary pod that claims every GPU, so it also tests what containers are given.
    validation:
      image: ubuntu:24.04
      deviceClassName: gpu.nvidia.com
      command: [nvidia-smi]
