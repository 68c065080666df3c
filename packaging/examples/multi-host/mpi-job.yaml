# Two pods form one Open MPI job. They need no accelerator; to give them one, add a claim as usual.
# mpirun reaches the other pods over ssh, so first make the job a key:
#   ssh-keygen -q -t ed25519 -N '' -f key
#   kubectl create secret generic mpi-ssh --from-file=key --from-file=key.pub
# Then: kubectl logs -l job-name=mpi,batch.kubernetes.io/job-completion-index=0
apiVersion: v1
kind: ConfigMap
metadata:
  name: mpi-start
data:
  # The first pod runs this script's arguments, and the others serve it.
  start: |
    set -eu
    own=$(mktemp -d)
    if [ "$MPI_NODE_RANK" != 0 ]; then
      # An ssh session would lack the container's variables, including those of its devices.
      export -p >"$own/env"
      [ "$(id -u)" != 0 ] || mkdir -p /run/sshd
      exec "$(PATH=$PATH:/usr/sbin command -v sshd)" -D -e -f /dev/null -p 2222 -h /ssh/key \
        -o AuthorizedKeysFile=/ssh/key.pub -o StrictModes=no -o PidFile=none \
        -o PasswordAuthentication=no -o KbdInteractiveAuthentication=no \
        -o "ForceCommand=. $own/env; eval \"\$SSH_ORIGINAL_COMMAND\""
    fi
    echo "* $(cat /ssh/key.pub)" >"$own/known_hosts"
    printf '%s\n' "Port 2222" "IdentityFile /ssh/key" "UserKnownHostsFile $own/known_hosts" \
      "BatchMode yes" "ConnectTimeout 5" >"$own/config"
    others=$(echo "$MPI_HOSTS" | cut -s -d , -f 2- | tr , ' ')
    for host in $others; do
      until ssh -F "$own/config" "$host" true; do sleep 1; done
    done
    # Open MPI 5 does not know this pod by its DNS name.
    printf '%s slots=1\n' localhost $others >"$PRTE_MCA_prte_default_hostfile"
    # Only this pod has the ssh settings, so it starts the processes of all the others itself.
    export OMPI_MCA_plm_rsh_args="-F $own/config" OMPI_MCA_plm_rsh_no_tree_spawn=1
    export PRTE_MCA_plm_ssh_args="-F $own/config" PRTE_MCA_plm_ssh_no_tree_spawn=1
    exec "$@"
---
apiVersion: v1
kind: Service
metadata:
  name: mpi
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: mpi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: mpi
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  # The job is over when mpirun is, and Kubernetes then stops the other pods.
  successPolicy:
    rules: [{succeededIndexes: "0"}]
  template:
    metadata:
      labels:
        polydra.dev/wiring: mpi
    spec:
      subdomain: mpi
      restartPolicy: Never
      # The image must have Open MPI, sshd, and this user in its /etc/passwd.
      securityContext: {runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: main
          image: mpioperator/mpi-pi:openmpi
          command: [sh, /mpi/start]
          args: [mpirun, /home/mpiuser/pi]
          volumeMounts:
            - {name: start, mountPath: /mpi}
            - {name: ssh, mountPath: /ssh}
      volumes:
        - {name: start, configMap: {name: mpi-start}}
        - {name: ssh, secret: {secretName: mpi-ssh, defaultMode: 256}}
