# Fake chips, and the TPU host that simulate-tpus makes.
backends:
  fake:
    chips: 8
  tpu:
    accelerator: tpu-v6e-slice
hostPaths:
  root: /run/polydra/simulated
kubeletPlugin:
  # Only where the simulated host is.
  nodeSelector:
    polydra.dev/simulated: "true"
