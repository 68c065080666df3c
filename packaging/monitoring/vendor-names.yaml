# Recording rules that give Polydra's readings the names, units and labels of the vendors' own
# exporters, for dashboards and alerts that were written for those. Do not load them while such an
# exporter is still scraped. docs/metrics.md lists what differs.
#
# Each vendor's first rule is a series per device, of value 1, with the labels that its exporter
# sets. The others multiply a reading by it. They are one group because they must run in order.
groups:
  - name: polydra-vendor-names
    rules:
      # `max by` drops the agent's own namespace, pod and container, which a scrape attaches.
      - record: device:polydra_device_info:max
        expr: |
          max by (job, instance, hostname, backend, device, model, hardware_id, pci_address,
                  driver_version, firmware_version) (
            label_replace(
              label_replace(polydra_device_info{kind="primary"},
                "hostname", "$1", "instance", "(.+?)(?::[0-9]+)?"),
              "hostname", "$1", "node", "(.+)"))
      - record: container:polydra_device_allocation_info:max
        expr: |
          max by (job, instance, backend, device, namespace, pod, container)
            (polydra_device_allocation_info{via=""})

      # ---- GKE's TPU device plugin ----
      - record: tpu:polydra_device_info:max
        expr: |
          max by (job, instance, device, model, accelerator_id) (
            label_join(device:polydra_device_info:max{backend="tpu"},
              "accelerator_id", "-", "hostname", "device"))
        labels: {make: cloud-tpu}
      - record: duty_cycle_node
        expr: |
          max by (job, instance, device) (polydra_device_utilization_ratio{backend="tpu"}) * 100
            * on (job, instance, device) group_right tpu:polydra_device_info:max
      - record: duty_cycle
        expr: |
          max without (backend) (container:polydra_device_allocation_info:max{backend="tpu"})
            * on (job, instance, device) group_left (make, model, accelerator_id) duty_cycle_node{make="cloud-tpu"}
      - record: memory_used_node
        expr: |
          max by (job, instance, device) (polydra_device_memory_used_bytes{backend="tpu"})
            * on (job, instance, device) group_right tpu:polydra_device_info:max
      - record: memory_used
        expr: |
          max without (backend) (container:polydra_device_allocation_info:max{backend="tpu"})
            * on (job, instance, device) group_left (make, model, accelerator_id) memory_used_node{make="cloud-tpu"}
      - record: memory_total_node
        expr: |
          max by (job, instance, device) (polydra_device_memory_total_bytes{backend="tpu"})
            * on (job, instance, device) group_right tpu:polydra_device_info:max
      - record: memory_total
        expr: |
          max without (backend) (container:polydra_device_allocation_info:max{backend="tpu"})
            * on (job, instance, device) group_left (make, model, accelerator_id) memory_total_node{make="cloud-tpu"}

      # ---- tt-telemetry ----
      # On a Galaxy, the two hex digits of a chip's PCI bus are its tray and its place in it.
      - record: tt:polydra_device_info:max
        expr: |
          max by (job, instance, hostname, device, tray, chip) (
            label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(
              label_join(device:polydra_device_info:max{backend="tt"}, "slot", " ", "model", "pci_address"),
              "chip", "$1", "device", "tt-(.+)"),
              "chip", "$1", "slot", "galaxy-.+:.(.):.+"),
              "tray", "1", "slot", "galaxy-(wormhole .+:c|blackhole .+:0).:.+"),
              "tray", "2", "slot", "galaxy-(wormhole .+:8|blackhole .+:4).:.+"),
              "tray", "3", "slot", "galaxy-(wormhole .+:0|blackhole .+:c).:.+"),
              "tray", "4", "slot", "galaxy-(wormhole .+:4|blackhole .+:8).:.+"))
      - record: tt_asic_temperature_celsius
        expr: |
          max by (job, instance, device) (polydra_device_temperature_celsius{backend="tt", part=""})
            * on (job, instance, device) group_right tt:polydra_device_info:max
        labels: {unit: °C}
      - record: tt_tdp_w
        expr: |
          max by (job, instance, device) (polydra_device_power_watts{backend="tt", part=""})
            * on (job, instance, device) group_right tt:polydra_device_info:max
        labels: {unit: W}
      - record: tt_tdc_a
        expr: |
          max by (job, instance, device) (polydra_device_current_amperes{backend="tt", part=""})
            * on (job, instance, device) group_right tt:polydra_device_info:max
        labels: {unit: A}
      - record: tt_vcore_v
        expr: |
          max by (job, instance, device) (polydra_device_voltage_volts{backend="tt", part=""})
            * on (job, instance, device) group_right tt:polydra_device_info:max
        labels: {unit: V}
      - record: tt_fan_speed_rpm
        expr: |
          max by (job, instance, device) (polydra_device_fan_speed_rpm{backend="tt", part=""})
            * on (job, instance, device) group_right tt:polydra_device_info:max
        labels: {unit: RPM}
      - record: tt_ai_clock_mhz
        expr: |
          max by (job, instance, device) (polydra_device_clock_hertz{backend="tt", part="ai"}) / 1e6
            * on (job, instance, device) group_right tt:polydra_device_info:max
        labels: {unit: MHz}
      - record: tt_thermal_trip_count
        expr: |
          max by (job, instance, device) (polydra_device_thermal_trips_total{backend="tt"})
            * on (job, instance, device) group_right tt:polydra_device_info:max
      - record: tt_arc_heartbeat
        expr: |
          max by (job, instance, device) (changes(polydra_device_heartbeats_total{backend="tt"}[2m]) > bool 0)
            * on (job, instance, device) group_right tt:polydra_device_info:max
      # As in tt-telemetry, this says whether a host has lost a chip, and not what pods can get. So it
      # counts chips that are cordoned or excluded too.
      - record: tt_chip_count
        expr: |
          sum by (job, instance, hostname) (
            polydra_device_alive{backend="tt"}
              * on (job, instance, device) group_right tt:polydra_device_info:max)
      - record: tt_device_dram_used_megabytes
        expr: |
          round(max by (job, instance, device) (polydra_device_memory_used_bytes{backend="tt"}) / 2^20)
            * on (job, instance, device) group_right tt:polydra_device_info:max
        labels: {unit: MB}
      - record: tt_dram_used_megabytes
        expr: |
          sum by (job, instance, hostname, unit) (tt_device_dram_used_megabytes{device!=""})
      # The fabric agent lists only links that are up, so one that it listed within a day is down.
      - record: tt_ethernet_link_up
        expr: |
          max by (job, instance, device, channel) (label_replace(
              polydra_device_ethernet_link_up{backend="tt", part=~"eth.+"}
                or 0 * last_over_time(polydra_device_ethernet_link_up{backend="tt", part=~"eth.+"}[1d]),
              "channel", "$1", "part", "eth(.+)"))
            * on (job, instance, device) group_left (hostname, tray, chip) tt:polydra_device_info:max
            and on (job, instance, device) polydra_device_ethernet_links{backend="tt"}

      # ---- furiosa-metrics-exporter ----
      # With one of the card's holders, if it has any.
      - record: furiosa:polydra_device_info:max
        expr: |
          max without (backend, model, hardware_id, pci_address) (
            label_replace(label_replace(
                device:polydra_device_info:max{backend="furiosa"}
                  * on (job, instance, backend, device) group_left (namespace, pod, container)
                topk by (job, instance, backend, device) (1, container:polydra_device_allocation_info:max)
              or on (job, instance, device) device:polydra_device_info:max{backend="furiosa"},
              "uuid", "$1", "hardware_id", "(.+)"),
              "pci_bus_id", "$1", "pci_address", "(.+)"))
        labels: {arch: rngd, core: 0-7}
      - record: furiosa_npu_alive
        expr: |
          max by (job, instance, device) (polydra_device_alive{backend="furiosa"})
            * on (job, instance, device) group_right furiosa:polydra_device_info:max
      - record: furiosa_npu_hw_temperature
        expr: |
          max by (job, instance, device) (polydra_device_temperature_celsius{backend="furiosa", part=""})
            * on (job, instance, device) group_right furiosa:polydra_device_info:max
        labels: {label: peak}
      - record: furiosa_npu_hw_temperature
        expr: |
          max by (job, instance, device) (polydra_device_temperature_celsius{backend="furiosa", part="ambient"})
            * on (job, instance, device) group_right furiosa:polydra_device_info:max
        labels: {label: ambient}
      - record: furiosa_npu_hw_power
        expr: |
          max by (job, instance, device) (polydra_device_power_watts{backend="furiosa", part=""})
            * on (job, instance, device) group_right furiosa:polydra_device_info:max
        labels: {label: rms}
      - record: furiosa_npu_dram_usage
        expr: |
          max by (job, instance, device) (polydra_device_memory_used_bytes{backend="furiosa"})
            * on (job, instance, device) group_right furiosa:polydra_device_info:max
      - record: furiosa_npu_dram_total
        expr: |
          max by (job, instance, device) (polydra_device_memory_total_bytes{backend="furiosa"})
            * on (job, instance, device) group_right furiosa:polydra_device_info:max
      - record: furiosa_npu_core_utilization
        expr: |
          max by (job, instance, device, core) (label_replace(
            polydra_device_core_utilization_ratio{backend="furiosa"}, "core", "$1", "part", "pe(.+)")) * 100
          * on (job, instance, device) group_left (arch, hostname, uuid, pci_bus_id, driver_version,
            firmware_version, namespace, pod, container) furiosa:polydra_device_info:max
      - record: furiosa_npu_core_frequency
        expr: |
          max by (job, instance, device, core) (label_replace(
            polydra_device_clock_hertz{backend="furiosa"}, "core", "$1", "part", "pe(.+)")) / 1e6
          * on (job, instance, device) group_left (arch, hostname, uuid, pci_bus_id, driver_version,
            firmware_version, namespace, pod, container) furiosa:polydra_device_info:max
      - record: furiosa_npu_total_cycle_count
        expr: |
          max by (job, instance, device, core) (label_replace(
            polydra_device_cycles_total{backend="furiosa"}, "core", "$1", "part", "pe(.+)"))
          * on (job, instance, device) group_left (arch, hostname, uuid, pci_bus_id, driver_version,
            firmware_version, namespace, pod, container) furiosa:polydra_device_info:max
      - record: furiosa_npu_task_execution_cycle
        expr: |
          max by (job, instance, device, core) (label_replace(
            polydra_device_task_cycles_total{backend="furiosa"}, "core", "$1", "part", "pe(.+)"))
          * on (job, instance, device) group_left (arch, hostname, uuid, pci_bus_id, driver_version,
            firmware_version, namespace, pod, container) furiosa:polydra_device_info:max
      - record: furiosa_npu_throttle_reason
        expr: |
          max by (job, instance, device, label) (label_replace(
            polydra_device_throttled{backend="furiosa"}, "label", "$1", "part", "(.+)"))
          * on (job, instance, device) group_left (arch, core, hostname, uuid, pci_bus_id, driver_version,
            firmware_version, namespace, pod, container) furiosa:polydra_device_info:max
      - record: furiosa_npu_governor
        expr: |
          max by (job, instance, device, label) (label_replace(
            polydra_device_governor{backend="furiosa"}, "label", "$1", "part", "(.+)"))
          * on (job, instance, device) group_left (arch, core, hostname, uuid, pci_bus_id, driver_version,
            firmware_version, namespace, pod, container) furiosa:polydra_device_info:max

      # ---- dcgm-exporter ----
      # A GPU's sensors are on the device that has the reading `alive`, which may be a MIG device.
      - record: nvidia:polydra_device_info:max
        expr: |
          max by (job, instance, device, hostname, Hostname, UUID, pci_bus_id, modelName, DCGM_FI_DRIVER_VERSION) (
            label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(
              polydra_device_info{backend="nvidia"},
              "hostname", "$1", "instance", "(.+?)(?::[0-9]+)?"),
              "hostname", "$1", "node", "(.+)"),
              "Hostname", "$1", "hostname", "(.+)"),
              "UUID", "$1", "hardware_id", "([^/]+).*"),
              "pci_bus_id", "0000$1", "pci_address", "(.+)"),
              "modelName", "$1", "model", "(.+)"),
              "DCGM_FI_DRIVER_VERSION", "$1", "driver_version", "(.+)"))
          * on (job, instance, device) group_left (gpu) (
              count_values by (job, instance, device) ("gpu",
                max by (job, instance, device) (polydra_device_gpu_index{backend="nvidia"}))
            or on (job, instance, device)
              group by (job, instance, device) (polydra_device_alive{backend="nvidia"}))
      # The exporter describes a GPU's MIG devices if it has any, and otherwise the GPU.
      - record: nvidia_instance:polydra_device_info:max
        expr: |
          nvidia:polydra_device_info:max
              * on (job, instance, device) group_left (GPU_I_ID, GPU_I_PROFILE)
            count_values by (job, instance, device, GPU_I_PROFILE) ("GPU_I_ID",
              max by (job, instance, device, GPU_I_PROFILE) (label_replace(
                polydra_device_gpu_instance_id{backend="nvidia"}, "GPU_I_PROFILE", "$1", "part", "(.+)")))
          or on (job, instance, UUID)
            nvidia:polydra_device_info:max and on (job, instance, device) polydra_device_alive{backend="nvidia"}
      # With one of the holders, if it has any. `device` becomes the GPU's device node.
      - record: dcgm:polydra_device_info:max
        expr: |
          label_replace(label_replace(
              nvidia_instance:polydra_device_info:max
                * on (job, instance, device) group_left (namespace, pod, container)
              topk by (job, instance, device) (1, container:polydra_device_allocation_info:max{backend="nvidia"})
            or on (job, instance, device) nvidia_instance:polydra_device_info:max,
            "polydra_device", "$1", "device", "(.+)"),
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?")
      # As in the exporter, each MIG device repeats these readings of its GPU.
      - record: DCGM_FI_DEV_GPU_TEMP
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_temperature_celsius{backend="nvidia", part=""},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?"))
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_MEMORY_TEMP
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_temperature_celsius{backend="nvidia", part="memory"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?"))
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_POWER_USAGE
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_power_watts{backend="nvidia"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?"))
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_energy_joules_total{backend="nvidia"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?")) * 1000
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_SM_CLOCK
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_clock_hertz{backend="nvidia", part="sm"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?")) / 1e6
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_MEM_CLOCK
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_clock_hertz{backend="nvidia", part="memory"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?")) / 1e6
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_GPU_UTIL
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_utilization_ratio{backend="nvidia"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?")) * 100
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_MEM_COPY_UTIL
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_engine_utilization_ratio{backend="nvidia", part="memory"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?")) * 100
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_ENC_UTIL
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_engine_utilization_ratio{backend="nvidia", part="encoder"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?")) * 100
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_DEC_UTIL
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_engine_utilization_ratio{backend="nvidia", part="decoder"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?")) * 100
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_XID_ERRORS
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_last_xid{backend="nvidia"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?"))
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_PCIE_REPLAY_COUNTER
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_pcie_replays_total{backend="nvidia"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?"))
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_remapped_rows{backend="nvidia", part="correctable"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?"))
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_remapped_rows{backend="nvidia", part="uncorrectable"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?"))
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_ROW_REMAP_FAILURE
        expr: |
          max by (job, instance, device) (label_replace(polydra_device_row_remap_failed{backend="nvidia"},
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?"))
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      # The exporter calls this a counter, but DCGM gives a rate, in thousands of KiB a second.
      - record: DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL
        expr: |
          max by (job, instance, device) (label_replace(
            sum without (part) (rate(polydra_device_nvlink_bytes_total{backend="nvidia"}[2m])),
            "device", "nvidia$1", "device", "gpu-([0-9]+)(?:-mig-.+)?")) / 1024e3
            * on (job, instance, device) group_right dcgm:polydra_device_info:max
      # A MIG device has these readings of its own.
      - record: DCGM_FI_DEV_FB_FREE
        expr: |
          floor(max by (job, instance, polydra_device) (label_replace(polydra_device_memory_free_bytes{backend="nvidia"},
            "polydra_device", "$1", "device", "(.+)")) / 2^20)
            * on (job, instance, polydra_device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_FB_USED
        expr: |
          floor(max by (job, instance, polydra_device) (label_replace(polydra_device_memory_used_bytes{backend="nvidia"},
            "polydra_device", "$1", "device", "(.+)")) / 2^20)
            * on (job, instance, polydra_device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_DEV_FB_RESERVED
        expr: |
          floor(max by (job, instance, polydra_device) (label_replace(polydra_device_memory_reserved_bytes{backend="nvidia"},
            "polydra_device", "$1", "device", "(.+)")) / 2^20)
            * on (job, instance, polydra_device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_PROF_GR_ENGINE_ACTIVE
        expr: |
          max by (job, instance, polydra_device) (label_replace(polydra_device_activity_ratio{backend="nvidia", part="graphics"},
            "polydra_device", "$1", "device", "(.+)"))
            * on (job, instance, polydra_device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_PROF_PIPE_TENSOR_ACTIVE
        expr: |
          max by (job, instance, polydra_device) (label_replace(polydra_device_activity_ratio{backend="nvidia", part="tensor"},
            "polydra_device", "$1", "device", "(.+)"))
            * on (job, instance, polydra_device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_PROF_DRAM_ACTIVE
        expr: |
          max by (job, instance, polydra_device) (label_replace(polydra_device_activity_ratio{backend="nvidia", part="memory"},
            "polydra_device", "$1", "device", "(.+)"))
            * on (job, instance, polydra_device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_PROF_PCIE_TX_BYTES
        expr: |
          max by (job, instance, polydra_device) (label_replace(polydra_device_pcie_bytes_per_second{backend="nvidia", part="tx"},
            "polydra_device", "$1", "device", "(.+)"))
            * on (job, instance, polydra_device) group_right dcgm:polydra_device_info:max
      - record: DCGM_FI_PROF_PCIE_RX_BYTES
        expr: |
          max by (job, instance, polydra_device) (label_replace(polydra_device_pcie_bytes_per_second{backend="nvidia", part="rx"},
            "polydra_device", "$1", "device", "(.+)"))
            * on (job, instance, polydra_device) group_right dcgm:polydra_device_info:max

      # ---- AMD's Device Metrics Exporter, with the prefix amd_ that its dashboards expect ----
      # The devices that exist: a partition that is made on demand has no readings until then.
      - record: amd:polydra_device_info:max
        expr: |
          max by (job, instance, device, hostname, gpu_id, gpu_partition_id, card_model, driver_version, vbios_version, kind) (
            label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(
              polydra_device_info{backend="amd"} and on (job, instance, backend, device) polydra_device_alive,
              "hostname", "$1", "instance", "(.+?)(?::[0-9]+)?"),
              "hostname", "$1", "node", "(.+)"),
              "gpu_id", "$1", "device", "gpu-([0-9]+)-.+"),
              "gpu_partition_id", "0", "device", ".+"),
              "gpu_partition_id", "$1", "hardware_id", ".+-.px-([0-9]+)"),
              "card_model", "$1", "model", "(.+)"),
              "vbios_version", "$1", "firmware_version", "(.+)"))
      # Such partitions take the place of their GPU, whose gpu_id they have.
      - record: amd_partition:polydra_device_info:max
        expr: |
          max without (kind) (
            amd:polydra_device_info:max{kind="secondary"} or on (job, instance, gpu_id) amd:polydra_device_info:max)
      # With one of the holders, if it has any.
      - record: amd_exporter:polydra_device_info:max
        expr: |
          amd_partition:polydra_device_info:max
              * on (job, instance, device) group_left (namespace, pod, container)
            topk by (job, instance, device) (1, container:polydra_device_allocation_info:max{backend="amd"})
          or on (job, instance, device) amd_partition:polydra_device_info:max
      - record: amd_gpu_nodes_total
        expr: |
          count by (job, instance, hostname) (amd_partition:polydra_device_info:max)
      - record: amd_gpu_health
        expr: |
          max by (job, instance, device) (polydra_device_healthy{backend="amd"})
            * on (job, instance, device) group_right amd_exporter:polydra_device_info:max
      - record: amd_gpu_used_vram
        expr: |
          floor(max by (job, instance, device) (polydra_device_memory_used_bytes{backend="amd"}) / 2^20)
            * on (job, instance, device) group_right amd_exporter:polydra_device_info:max
      - record: amd_gpu_total_vram
        expr: |
          floor(max by (job, instance, device) (polydra_device_memory_total_bytes{backend="amd"}) / 2^20)
            * on (job, instance, device) group_right amd_exporter:polydra_device_info:max
      - record: amd_gpu_free_vram
        expr: amd_gpu_total_vram - amd_gpu_used_vram
      # As in the exporter, only a GPU's first partition has these readings of the whole GPU.
      - record: amd_gpu_edge_temperature
        expr: |
          max by (job, instance, gpu_id) (label_replace(polydra_device_temperature_celsius{backend="amd", part="edge"},
            "gpu_id", "$1", "device", "gpu-([0-9]+)-.+"))
            * on (job, instance, gpu_id) group_right amd_exporter:polydra_device_info:max{gpu_partition_id="0"}
      - record: amd_gpu_junction_temperature
        expr: |
          max by (job, instance, gpu_id) (label_replace(polydra_device_temperature_celsius{backend="amd", part="junction"},
            "gpu_id", "$1", "device", "gpu-([0-9]+)-.+"))
            * on (job, instance, gpu_id) group_right amd_exporter:polydra_device_info:max{gpu_partition_id="0"}
      - record: amd_gpu_memory_temperature
        expr: |
          max by (job, instance, gpu_id) (label_replace(polydra_device_temperature_celsius{backend="amd", part="memory"},
            "gpu_id", "$1", "device", "gpu-([0-9]+)-.+"))
            * on (job, instance, gpu_id) group_right amd_exporter:polydra_device_info:max{gpu_partition_id="0"}
      - record: amd_gpu_gfx_activity
        expr: |
          max by (job, instance, gpu_id) (label_replace(polydra_device_utilization_ratio{backend="amd"},
            "gpu_id", "$1", "device", "gpu-([0-9]+)-.+")) * 100
            * on (job, instance, gpu_id) group_right amd_exporter:polydra_device_info:max{gpu_partition_id="0"}
      - record: amd_gpu_umc_activity
        expr: |
          max by (job, instance, gpu_id) (label_replace(polydra_device_engine_utilization_ratio{backend="amd", part="memory"},
            "gpu_id", "$1", "device", "gpu-([0-9]+)-.+")) * 100
            * on (job, instance, gpu_id) group_right amd_exporter:polydra_device_info:max{gpu_partition_id="0"}
      - record: amd_gpu_ecc_correct_total
        expr: |
          max by (job, instance, gpu_id) (label_replace(polydra_device_ecc_errors_total{backend="amd", part="correctable"},
            "gpu_id", "$1", "device", "gpu-([0-9]+)-.+"))
            * on (job, instance, gpu_id) group_right amd_exporter:polydra_device_info:max{gpu_partition_id="0"}
      - record: amd_gpu_ecc_uncorrect_total
        expr: |
          max by (job, instance, gpu_id) (label_replace(polydra_device_ecc_errors_total{backend="amd", part="uncorrectable"},
            "gpu_id", "$1", "device", "gpu-([0-9]+)-.+"))
            * on (job, instance, gpu_id) group_right amd_exporter:polydra_device_info:max{gpu_partition_id="0"}
      - record: amd_gpu_ecc_deferred_total
        expr: |
          max by (job, instance, gpu_id) (label_replace(polydra_device_ecc_errors_total{backend="amd", part="deferred"},
            "gpu_id", "$1", "device", "gpu-([0-9]+)-.+"))
            * on (job, instance, gpu_id) group_right amd_exporter:polydra_device_info:max{gpu_partition_id="0"}
      - record: amd_gpu_power_usage
        expr: |
          max by (job, instance, gpu_id) (label_replace(polydra_device_power_watts{backend="amd"},
            "gpu_id", "$1", "device", "gpu-([0-9]+)-.+"))
            * on (job, instance, gpu_id) group_right amd_exporter:polydra_device_info:max{gpu_partition_id="0"}
      - record: amd_gpu_average_package_power
        expr: amd_gpu_power_usage{card_model=~".*MI[12].*"}
      - record: amd_gpu_package_power
        expr: amd_gpu_power_usage{card_model!~".*MI[12].*"}
