# libtpu. A Job is a slice, and the replicas of a JobSet's replicated job are a Multislice.
devices:
  resource: google.com/tpu
  driver: tpu.google.com
  driver_sets: [TPU_WORKER_ID, TPU_WORKER_HOSTNAMES]
  topology_labels: [cloud.google.com/gke-tpu-topology, tpu.google.com/topology]
  topology_annotation: cloud.google.com/gke-tpu-slice-topology
  topology_parameter: slice_topology
  model_labels: [cloud.google.com/gke-tpu-accelerator, tpu.google.com/accelerator, node.kubernetes.io/instance-type]
  chips_per_host: 4
  # One host of eight chips, or two of four.
  ambiguous_topologies: [2x4]
env:
  # On TPU7x each container is a worker, with ports of its own.
  - {name: TPU_WORKER_ID, value: "${slice_process}", when: {selects: tpu7x}}
  - {name: TPU_WORKER_ID, value: "${slice_rank}"}
  - {name: TPU_WORKER_HOSTNAMES, value: "${slice_hosts}"}
  # Ray tells slices apart by it.
  - {name: TPU_NAME, value: "${job}"}
  - {name: TPU_PROCESS_ADDRESSES, value: "${slice_addresses:8471}", when: {selects: tpu7x}}
  - {name: TPU_PROCESS_PORT, value: "${port:8471}", when: {selects: tpu7x}}
  - {name: MEGASCALE_NUM_SLICES, value: "${slices}", when: {multislice: true}}
  - {name: MEGASCALE_SLICE_ID, value: "${slice}", when: {multislice: true}}
  # JAX takes this host for process 0, so a JobSet's own choice of coordinator would hang it.
  - name: MEGASCALE_COORDINATOR_ADDRESS
    value: "${first_host}:8081"
    when: {multislice: true, selects: tpu7x}
  - {name: MEGASCALE_COORDINATOR_ADDRESS, value: "${first_host}", when: {multislice: true}}
  - {name: MEGASCALE_PORT, value: "${port:8081}", when: {multislice: true, selects: tpu7x}}
  - {name: MEGASCALE_PORT, value: "8081", when: {multislice: true}}
