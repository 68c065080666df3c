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
