# Open MPI. mpirun in the pod of rank 0 starts one process in each pod, over ssh.
env:
  - {name: MPI_NODE_RANK, value: "${rank}"}
  - {name: MPI_HOSTS, value: "${hosts}"}
  # Open MPI 4 reads the OMPI names, and Open MPI 5 the PRTE ones.
  - {name: OMPI_MCA_orte_default_dash_host, value: "$(MPI_HOSTS)"}
  # Open MPI 5 ignores such a list, and would run alone. With this it fails until the file is written.
  - {name: PRTE_MCA_prte_default_hostfile, value: /tmp/mpi-hostfile}
  # Otherwise it cuts the subdomain off, and the rest does not resolve.
  - {name: OMPI_MCA_orte_keep_fqdn_hostnames, value: "true"}
  - {name: PRTE_MCA_prte_keep_fqdn_hostnames, value: "true"}
