apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: acceleratorconfigs.polydra.dev
spec:
  group: polydra.dev
  scope: Cluster
  names:
    kind: AcceleratorConfig
    plural: acceleratorconfigs
    singular: acceleratorconfig
    shortNames: [acfg]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Desired, type: integer, jsonPath: .status.desiredNumberScheduled}
        - {name: Ready, type: integer, jsonPath: .status.numberReady}
        - {name: Up-to-date, type: integer, jsonPath: .status.updatedNumberScheduled}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Rollout, type: string, jsonPath: .status.rollout.state}
        - {name: Upgraded, type: integer, jsonPath: .status.rollout.upToDate}
        - {name: Driver, type: string, jsonPath: .spec.rollout.driver.version, priority: 1}
        - {name: Firmware, type: string, jsonPath: .spec.rollout.firmware.version, priority: 1}
        - {name: Checked, type: date, jsonPath: .status.lastCheckTime}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The Polydra agent's settings for some nodes, and the kernel driver and firmware that they are to have.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 55}
            spec:
              type: object
              properties:
                nodeSelector: &texts
                  type: object
                  additionalProperties: {type: string}
                affinity:
                  description: Narrows the nodes further, as for a pod. No two configs may share a node.
                  type: object
                  properties:
                    nodeAffinity:
                      type: object
                      properties:
                        requiredDuringSchedulingIgnoredDuringExecution:
                          type: object
                          required: [nodeSelectorTerms]
                          properties:
                            nodeSelectorTerms:
                              type: array
                              minItems: 1
                              items:
                                type: object
                                properties:
                                  matchExpressions: &requirements
                                    type: array
                                    items:
                                      type: object
                                      required: [key, operator]
                                      properties:
                                        key: &text {type: string, minLength: 1}
                                        operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist, Gt, Lt]}
                                        values: &strings {type: array, items: {type: string}}
                                  matchFields: *requirements
                tolerations:
                  description: By default the agent tolerates every taint.
                  type: array
                  items:
                    type: object
                    properties:
                      key: {type: string}
                      operator: {type: string, enum: [Exists, Equal]}
                      value: {type: string}
                      effect: {type: string, enum: ["", NoSchedule, PreferNoSchedule, NoExecute]}
                      tolerationSeconds: {type: integer, format: int64}
                runAgent:
                  description: False for a config that only rolls out, to nodes whose agents come from elsewhere.
                  type: boolean
                  default: true
                image:
                  description: The agent's. By default the chart's.
                  type: string
                  pattern: ^\S+$
                imagePullPolicy: &pullPolicy {type: string, enum: [Always, IfNotPresent, Never]}
                imagePullSecrets:
                  description: In the controller's namespace. Installers use them too.
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties: {name: *text}
                resources: &resources
                  type: object
                  properties:
                    requests: &quantities
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                    limits: *quantities
                updateStrategy:
                  description: By default agents are replaced in place. With maxSurge they overlap, which can preempt a pod.
                  type: object
                  properties:
                    type: {type: string, enum: [RollingUpdate, OnDelete]}
                    rollingUpdate:
                      type: object
                      properties:
                        maxSurge: &share
                          x-kubernetes-int-or-string: true
                          pattern: ^(100|[1-9]?[0-9])%$
                          minimum: 0
                        maxUnavailable: *share
                priorityClassName: {type: string}
                serviceAccountName: *text
                podLabels: *texts
                podAnnotations: *texts
                env: &env
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: *text
                      value: {type: string}
                      valueFrom: {type: object, x-kubernetes-preserve-unknown-fields: true}
                hostNetwork:
                  description: By default, only if the TPU backend tunes the network.
                  type: boolean
                privileged:
                  description: By default, only if the NVIDIA or AMD backend is on, or the Tenstorrent backend resets chips.
                  type: boolean
                mode: {type: string, enum: [dra, device-plugin]}
                backends:
                  description: Each is the agent's table [backends.NAME]. As in the chart, tpu, tt and furiosa are on unless turned off, and nvidia and amd are off unless turned on.
                  type: object
                  additionalProperties:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      enabled: {type: boolean}
                      driver_name: &name {type: string, maxLength: 253, pattern: "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"}
                      # The pod's access to its node follows from these, so they cannot be given as text.
                      chips: {type: integer, minimum: 0}
                      tune_network: {type: boolean}
                      allow_unsafe_interrupts: {type: boolean}
                      partition_on_demand: {type: boolean}
                config:
                  description: The agent's general keys, other than paths.
                  type: object
                  properties:
                    on_unhealthy: {type: string, enum: [taint, evict]}
                    log:
                      type: object
                      properties:
                        level: {type: string, enum: [debug, info, warning, error]}
                        format: {type: string, enum: [text, json]}
                    kubernetes:
                      type: object
                      properties:
                        api_qps: {type: number, minimum: 0}
                        api_burst: &positive {type: integer, minimum: 1}
                        claim_status: {type: boolean}
                        device_metadata: {type: boolean}
                    metrics:
                      type: object
                      properties:
                        interval_seconds: {type: integer, minimum: 0}
                    timeouts: {type: object, additionalProperties: *positive}
                metrics:
                  type: object
                  properties:
                    address: {type: string, pattern: "^[0-9a-fA-F:.]+$"}
                    port: {type: integer, minimum: 1, maximum: 65535}
                hostPaths:
                  description: Directories of the node, as in the chart's values.
                  type: object
                  properties:
                    kubelet: &path {type: string, pattern: "^/[^/:][^:]*$"}
                    state: *path
                    cdi: *path
                    backends: {type: string, pattern: "^((/[^/:]+){2,}/?)?$"}
                    features: {type: string, pattern: "^(/[^/:][^:]*)?$"}
                    root: &absolute {type: string, pattern: ^/}
                    createTpuDirectories: {type: boolean}
                backendImages:
                  description: Backends that vendors ship as images.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, image]
                    properties:
                      name: {type: string, pattern: "^[a-z0-9]([-a-z0-9]{0,50}[a-z0-9])?$"}
                      image: *text
                      path: *path
                      pullPolicy: *pullPolicy
                deviceClasses:
                  description: As in the chart's values. A class goes with the last config that wants it.
                  type: object
                  properties:
                    create: {type: boolean}
                    extendedResources: {type: boolean}
                    extra:
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name, driver]
                        properties:
                          name: *name
                          driver: *name
                          selector: {type: string}
                          extendedResourceName: &resourceName {type: string, pattern: "^[^/]+/[^/]+$"}
                rollout:
                  description: The kernel driver and firmware of one backend's devices.
                  type: object
                  required: [backend]
                  properties:
                    backend: {type: string, pattern: "^[A-Za-z0-9_-]+$"}
                    driverName:
                      description: The DRA driver's name, for a backend that is not built in.
                      type: string
                      minLength: 1
                    resourceNames:
                      description: Its extended resources, beyond those of its DeviceClasses.
                      type: array
                      items: *resourceName
                    driver:
                      type: object
                      required: [version]
                      properties:
                        enabled: {type: boolean, default: true}
                        version: &version
                          description: Given to the installer as TARGET_VERSION.
                          type: string
                          pattern: ^\S{1,64}$
                        reportedVersion: &reportedVersion
                          description: What the backend reports once it is installed, if not `version`.
                          type: string
                          pattern: ^\S{1,64}$
                        image: &image {type: string, pattern: ^\S+$}
                        imageByOS: &imageByOS
                          description: The first entry that fits a node takes the place of `image`.
                          type: array
                          minItems: 1
                          items:
                            type: object
                            required: [osImage, image]
                            properties:
                              osImage:
                                description: The start of the node's status.nodeInfo.osImage, such as Ubuntu 24.04.
                                type: string
                                minLength: 1
                              image: *image
                        imagePullPolicy: *pullPolicy
                        command: *strings
                        args: *strings
                        env: *env
                        resources: *resources
                        hostPID: {type: boolean}
                        hostNetwork: {type: boolean}
                        mounts: &mounts
                          type: array
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys: [mountPath]
                          items:
                            type: object
                            required: [mountPath]
                            properties:
                              mountPath: *absolute
                              hostPath:
                                description: Without one, a scratch directory.
                                type: string
                                pattern: ^/
                              readOnly: {type: boolean}
                              create: {description: Make the directory if the node lacks it., type: boolean}
                        init: &init
                          description: Runs first, unprivileged, with the same mounts.
                          type: object
                          required: [image]
                          properties:
                            image: *image
                            imagePullPolicy: *pullPolicy
                            command: *strings
                            args: *strings
                            env: *env
                            resources: *resources
                        needsReboot: &needsReboot
                          description: After the installer, the node stays cordoned until someone has rebooted it.
                          type: boolean
                        hostManagedIf:
                          description: A command, run in the installer's image before the cordon. It exits with 0 on a host that manages its own driver, and with 1 on others.
                          type: array
                          items: {type: string}
                        doneWhen:
                          description: For an installer that never exits. A command, run in its container, that succeeds once it is done.
                          type: array
                          items: {type: string}
                    firmware:
                      type: object
                      required: [version]
                      properties:
                        enabled: {description: No firmware is written unless this is true., type: boolean, default: false}
                        version: *version
                        reportedVersion: *reportedVersion
                        image: *image
                        imageByOS: *imageByOS
                        imagePullPolicy: *pullPolicy
                        command: *strings
                        args: *strings
                        env: *env
                        resources: *resources
                        hostPID: {type: boolean}
                        hostNetwork: {type: boolean}
                        mounts: *mounts
                        init: *init
                        needsReboot: *needsReboot
                    tools:
                      description: Programs that a Job keeps at a version on each node, without a drain.
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name, version]
                        properties:
                          name: {type: string, pattern: "^[a-z0-9]([-a-z0-9]{0,28}[a-z0-9])?$"}
                          version: *version
                          image: *image
                          imageByOS: *imageByOS
                          imagePullPolicy: *pullPolicy
                          command: *strings
                          args: *strings
                          env: *env
                          resources: *resources
                          hostPID: {type: boolean}
                          hostNetwork: {type: boolean}
                          mounts: *mounts
                          init: *init
                    validation:
                      description: A Job that must succeed on each upgraded node before the node is uncordoned.
                      type: object
                      properties:
                        deviceClassName:
                          description: The Job claims all of the node's devices of this class. Without one it is privileged.
                          type: string
                          minLength: 1
                        timeoutSeconds: {type: integer, minimum: 1, maximum: 86400, default: 600}
                        image: *image
                        imageByOS: *imageByOS
                        imagePullPolicy: *pullPolicy
                        command: *strings
                        args: *strings
                        env: *env
                        resources: *resources
                        hostPID: {type: boolean}
                        hostNetwork: {type: boolean}
                        mounts: *mounts
                        init: *init
                    drain:
                      description: For pods that open the devices without having been allocated any.
                      type: object
                      properties:
                        nodeLabels:
                          description: Set on a node while it is cordoned, and then put back as they were.
                          type: object
                          additionalProperties: {type: string}
                        podSelectors:
                          description: A pod that matches any of these counts as a holder of the devices.
                          type: array
                          items:
                            type: object
                            required: [matchLabels]
                            properties: {matchLabels: *texts}
                    upgradePolicy:
                      type: object
                      default: {}
                      properties:
                        autoUpgrade:
                          description: If false, each node waits for the annotation polydra.dev/upgrade=true.
                          type: boolean
                          default: false
                        paused: {type: boolean, default: false}
                        haltOnFailure: {type: boolean, default: true}
                        maxParallelUpgrades: {description: 0 for no limit., type: integer, minimum: 0, default: 1}
                        maxUnavailable:
                          description: Of the config's nodes, rounded up. Those that are cordoned or not ready for any reason count.
                          x-kubernetes-int-or-string: true
                          pattern: ^(100|[1-9]?[0-9])%$
                          minimum: 0
                          default: 25%
                        drainTimeoutSeconds: {type: integer, minimum: 1, maximum: 2592000, default: 600}
                        installTimeoutSeconds: {type: integer, minimum: 1, maximum: 86400, default: 1800}
                        verifyTimeoutSeconds: {type: integer, minimum: 1, maximum: 86400, default: 300}
                        settleSeconds:
                          description: How long a ready node must report no driver before it is taken to have none.
                          type: integer
                          minimum: 1
                          maximum: 86400
                          default: 60
            status:
              type: object
              properties:
                observedGeneration: &count {type: integer}
                desiredNumberScheduled: *count
                currentNumberScheduled: *count
                updatedNumberScheduled: *count
                numberReady: *count
                lastCheckTime:
                  description: The controller renews this every 5 minutes. If it is older, no controller is running, and the rest is out of date.
                  type: string
                  format: date-time
                conditions:
                  description: Ready, InvalidSpec, NodeCoverageCollision and ReleaseSettingsIgnored.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: *count
                rollout:
                  type: object
                  properties:
                    observedGeneration: *count
                    state: {type: string}
                    message: {type: string}
                    upToDate: *count
                    inProgress: *count
                    pending: *count
                    awaitingApproval: *count
                    failed: *count
                    skipped: *count
                    unreported: *count
                    tools:
                      type: array
                      items:
                        type: object
                        properties:
                          name: {type: string}
                          version: {type: string}
                          upToDate: *count
                          pending: *count
                          failed: *count
                          message: {type: string}
                    nodes:
                      description: Up to 50 of those that are not up to date, failures first.
                      type: array
                      items:
                        type: object
                        properties:
                          name: {type: string}
                          state: {type: string}
                          message: {type: string}
                          driverVersion: {type: string}
                          firmwareVersion: {type: string}
