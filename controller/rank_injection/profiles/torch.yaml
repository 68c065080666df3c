# torch.distributed's env:// rendezvous, with one process in each pod.
env:
  - {name: RANK, value: "${rank}"}
  - {name: WORLD_SIZE, value: "${world_size}"}
  - {name: MASTER_ADDR, value: "${coordinator}"}
  - {name: MASTER_PORT, value: "29500"}
