# What the agent's DaemonSet has, whatever the values. The chart's templates read this file, and the
# controller, which makes the same DaemonSet for an AcceleratorConfig, has it compiled in.

# A second agent would preempt a pod on a node that is at its pod limit.
updateStrategy:
  type: RollingUpdate
  rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}

pod:
  # The token is for the agent alone, not for other people's images.
  automountServiceAccountToken: false
  # A Service named like a backend would otherwise set that backend's variables.
  enableServiceLinks: false
  # SELinux keeps an ordinary container from the kubelet's directories.
  securityContext:
    seLinuxOptions: {type: spc_t}
  volumes:
    - name: config
      downwardAPI:
        items:
          - path: config.toml
            fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['polydra.dev/config']"}
    - name: token
      projected:
        sources:
          - serviceAccountToken: {path: token, expirationSeconds: 3600}
          - configMap:
              name: kube-root-ca.crt
              items: [{key: ca.crt, path: ca.crt}]
    - name: tmp
      emptyDir: {medium: Memory, sizeLimit: 16Mi}

# No port is declared: on the host's network it would keep a second agent off the node.
container:
  name: agent
  args: [serve]
  env:
    - name: NODE_NAME
      valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}
    - name: NODE_IP
      valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.hostIP}}
  terminationMessagePolicy: FallbackToLogsOnError
  # The probes do not use HTTP: two agents on the host's network share the port, and either may answer.
  startupProbe:
    exec: {command: [polydra, probe]}
    periodSeconds: 1
    timeoutSeconds: 10
    failureThreshold: 120
  livenessProbe:
    exec: {command: [polydra, probe]}
    periodSeconds: 30
    timeoutSeconds: 10
  readinessProbe:
    exec: {command: [polydra, probe, --ready]}
    periodSeconds: 5
    timeoutSeconds: 10
  volumeMounts:
    - {name: config, mountPath: /etc/polydra, readOnly: true}
    - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}

# A container gets `common`, and `unprivileged` too unless it is privileged.
securityContext:
  common: {runAsUser: 0, runAsGroup: 0, readOnlyRootFilesystem: true}
  unprivileged:
    capabilities: {drop: [ALL]}
    allowPrivilegeEscalation: false
    seccompProfile: {type: RuntimeDefault}

# The node's directories that the pod may mount. The agent's container gets all but tpu-env-source.
#   if         The input that decides, which templates/_mounts.tpl and the controller's manifests.cpp
#              both compute. The row is left out if that input is false or empty.
#   path       The directory on the node. By default it is the input's value.
#   underRoot  The directory lies under hostPaths.root, and the pod sees it under /host.
#   at         Where the pod sees the directory, if not at the node's own path.
#   writableIf The input that takes readOnly away.
#   create     The kubelet makes the directory if it is missing.
#   propagate  The pod follows the node's mounts. Otherwise it would pin other pods' volumes.
hostMounts:
  - {name: state, if: stateDir, create: true}
  - {name: cdi, if: cdiDir, create: true}
  # The whole directory is mounted, since the kubelet replaces its checkpoint there by a rename.
  # Sockets are announced by path, so the kubelet's directories keep the node's paths.
  - {name: kubelet, if: kubeletDir, readOnly: true, propagate: true}
  # NVIDIA's driver may be anywhere, and may be mounted late or replaced. Nothing can be mounted under
  # this at a path that the node lacks, so the TPU backend then reads tpu-env through it too.
  - {name: node-root, if: rootDir, at: /host, readOnly: true, propagate: true}
  - {name: nvidia-hook, if: hookDir, create: true}
  - {name: dev, path: /dev, underRoot: true, readOnly: true, writableIf: makesDeviceNodes}
  - {name: sys, path: /sys, underRoot: true, readOnly: true, writableIf: partitionsGpus}
  - {name: kubelet-plugins, if: pluginsDir, propagate: true}
  - {name: kubelet-registrar, if: registrarDir}
  - {name: kubelet-device-plugins, if: devicePluginsDir}
  # A GPU backend stays idle beside its vendor's device plugin, which shows in the checkpoint here.
  - {name: kubelet-device-plugins, if: rivalPluginsDir, readOnly: true}
  # The parent of hostPaths.backends, which then need not exist yet: /usr is often read-only.
  - {name: host-backends, if: backendsParent, at: /host-backends, readOnly: true}
  - {name: features, if: featuresDir, at: /features, create: true}
  - {name: tpu-env, if: tpuEnvDir, underRoot: true, readOnly: true, create: true}
  - {name: tpu-logs, if: tpuLogsDir, create: true}
  - {name: tpu-logs, if: sharesTmp, path: /tmp}
  # Root may write these two without any capability.
  - {name: proc-sys-net, if: tunesNetwork, path: /proc/sys/net, underRoot: true}
  - {name: sys-module, if: tunesModules, path: /sys/module, underRoot: true}
  - {name: proc-driver, if: resetsChips, path: /proc/driver, underRoot: true, readOnly: true}
  # The Tenstorrent backend removes tenants' DMA buffers here. Making the directory where it is missing
  # is the lesser evil: the only other way to it is a writable /dev.
  - {name: tt-hugepages, if: clearsHugepages, path: /dev/hugepages-1G, underRoot: true, create: true}
  - {name: fake-control, if: fakeControlDir, create: true}
  # The top directory of the path of tpu-env, such as /etc, for the init container that copies it.
  - {name: tpu-env-source, if: tpuEnvTop, underRoot: true, readOnly: true, create: true}
