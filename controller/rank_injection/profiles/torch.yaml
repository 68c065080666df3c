# torch.distributed, for a script that is started by python or by torchrun.
env:
  # The env:// rendezvous, with one process in each pod.
  - {name: RANK, value: "${rank}"}
  - {name: WORLD_SIZE, value: "${world_size}"}
  - {name: MASTER_ADDR, value: "${coordinator}"}
  - {name: MASTER_PORT, value: "29500"}
  - {name: LOCAL_RANK, value: "0"}
  - {name: LOCAL_WORLD_SIZE, value: "1"}
  # torchrun reads only these, and sets the others anew for each process that it starts. They are
  # references, so that they follow a value that the pod sets itself.
  - {name: PET_NODE_RANK, value: "$(RANK)"}
  - {name: PET_NNODES, value: "$(WORLD_SIZE)"}
  - {name: PET_MASTER_ADDR, value: "$(MASTER_ADDR)"}
  - {name: PET_MASTER_PORT, value: "$(MASTER_PORT)"}
