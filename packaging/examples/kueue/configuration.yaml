# Merge this into controller_manager_config.yaml, in Kueue's ConfigMap kueue-manager-config.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
featureGates:
  # For `capacity` below. It is alpha in Kueue 0.19.
  KueueDRAIntegrationConsumableCapacity: true
resources:
  deviceClassMappings:
    # With the name of the class's limit, claims and limits share one quota.
    - {name: google.com/tpu, deviceClassNames: [tpu.google.com]}
    - {name: tenstorrent.com/chip, deviceClassNames: [tenstorrent.com]}
    - {name: tenstorrent.com/board, deviceClassNames: [board.tenstorrent.com]}
    - {name: tenstorrent.com/tray, deviceClassNames: [tray.tenstorrent.com]}
    - {name: tenstorrent.com/mesh, deviceClassNames: [mesh.tenstorrent.com]}
    # A card and each of its partitions is charged the cores that it has.
    - name: furiosa.ai/cores
      deviceClassNames: [npu.furiosa.ai, 4core.npu.furiosa.ai, 2core.npu.furiosa.ai, 1core.npu.furiosa.ai]
      sources:
        - capacity:
            name: core
            driver: npu.furiosa.ai
            deviceSelector: {cel: {expression: device.driver == "npu.furiosa.ai"}}
  # This applies only to limits, and never to claims.
  transformations:
    - {input: furiosa.ai/rngd, strategy: Replace, outputs: {furiosa.ai/cores: 8}}
