# Fake chips, and the host that `simulate` makes. `up` turns off the backends that it does not simulate.
backends:
  fake:
    chips: 8
  tpu:
    accelerator: tpu-v6e-slice
    # No libtpu runs here, so nothing needs Google's vbar control agent.
    vbar_url: none
hostPaths:
  root: /run/polydra/simulated
kubeletPlugin:
  # Only where the simulated host is.
  nodeSelector:
    polydra.dev/simulated: "true"
