# promtool test rules packaging/monitoring/tests/*.yaml
# `pod="agent"` stands for the labels that a scrape in Kubernetes attaches.
rule_files: [../vendor-names.yaml]
tests:
  - name: a TPU has a series for the node, and one for each container
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{node="a",pod="agent",backend="tpu",device="0",model="tpu7x",kind="primary"}', values: '1'}
      - {series: 'polydra_device_utilization_ratio{pod="agent",backend="tpu",device="0"}', values: '0.25'}
      - {series: 'polydra_device_allocation_info{backend="tpu",device="0",namespace="ml",pod="p",container="x"}', values: '1'}
      - {series: 'polydra_device_allocation_info{backend="tpu",device="0",namespace="ml",pod="p",container="y"}', values: '1'}
    promql_expr_test:
      - expr: '{__name__=~"duty_cycle.*"}'
        exp_samples:
          - {labels: 'duty_cycle_node{make="cloud-tpu",model="tpu7x",accelerator_id="a-0",device="0"}', value: 25}
          - {labels: 'duty_cycle{make="cloud-tpu",model="tpu7x",accelerator_id="a-0",device="0",namespace="ml",pod="p",container="x"}', value: 25}
          - {labels: 'duty_cycle{make="cloud-tpu",model="tpu7x",accelerator_id="a-0",device="0",namespace="ml",pod="p",container="y"}', value: 25}

  - name: a Galaxy's chips get their tray and place from the bus, and a card its number
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{instance="w:9477",backend="tt",device="tt-10",model="galaxy-wormhole",pci_address="0000:83:00.0",kind="primary"}', values: 1x2}
      - {series: 'polydra_device_info{instance="b:9477",backend="tt",device="tt-26",model="galaxy-blackhole",pci_address="0000:83:00.0",kind="primary"}', values: 1x2}
      - {series: 'polydra_device_info{instance="c:9477",backend="tt",device="tt-5",model="p150",pci_address="0000:83:00.0",kind="primary"}', values: 1x2}
      - {series: 'polydra_device_clock_hertz{instance="w:9477",backend="tt",device="tt-10",part="ai"}', values: '1000000000'}
      - {series: 'polydra_device_clock_hertz{instance="b:9477",backend="tt",device="tt-26",part="ai"}', values: '1350000000'}
      - {series: 'polydra_device_clock_hertz{instance="c:9477",backend="tt",device="tt-5",part="ai"}', values: '800000000'}
      - {series: 'polydra_device_clock_hertz{instance="c:9477",backend="tt",device="tt-5",part="axi"}', values: '960000000'}
      - {series: 'polydra_device_heartbeats_total{instance="w:9477",backend="tt",device="tt-10"}', values: 7x2}
      - {series: 'polydra_device_heartbeats_total{instance="c:9477",backend="tt",device="tt-5"}', values: 7+600x2}
    promql_expr_test:
      - expr: tt_ai_clock_mhz
        exp_samples:
          - {labels: 'tt_ai_clock_mhz{instance="w:9477",hostname="w",device="tt-10",tray="2",chip="3",unit="MHz"}', value: 1000}
          - {labels: 'tt_ai_clock_mhz{instance="b:9477",hostname="b",device="tt-26",tray="4",chip="3",unit="MHz"}', value: 1350}
          - {labels: 'tt_ai_clock_mhz{instance="c:9477",hostname="c",device="tt-5",chip="5",unit="MHz"}', value: 800}
      - expr: sum by (hostname) (tt_arc_heartbeat)
        eval_time: 2m
        exp_samples:
          - {labels: '{hostname="w"}', value: 0}
          - {labels: '{hostname="c"}', value: 1}

  - name: a host's count of chips leaves out one that does not answer, but not one that is excluded
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{node="a",backend="tt",device="tt-0",kind="primary"}', values: '1'}
      - {series: 'polydra_device_info{node="a",backend="tt",device="tt-1",kind="primary"}', values: '1'}
      - {series: 'polydra_device_exclusion_info{backend="tt",device="tt-0"}', values: '1'}
      - {series: 'polydra_device_alive{backend="tt",device="tt-0"}', values: '1'}
      - {series: 'polydra_device_alive{backend="tt",device="tt-1"}', values: '0'}
    promql_expr_test:
      - expr: tt_chip_count
        exp_samples: [{labels: 'tt_chip_count{hostname="a"}', value: 1}]

  - name: a link that the fabric agent stops listing is down, unless that agent is away
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{node="a",backend="tt",device="tt-0",model="n300",kind="primary"}', values: 1x2}
      - {series: 'polydra_device_ethernet_links{backend="tt",device="tt-0"}', values: 3 2 stale}
      - {series: 'polydra_device_ethernet_link_up{backend="tt",device="tt-0",part="eth8"}', values: 1 1 stale}
      - {series: 'polydra_device_ethernet_link_up{backend="tt",device="tt-0",part="eth9"}', values: 1 stale}
      - {series: 'polydra_device_ethernet_link_up{backend="tt",device="tt-0",part="remote-eth0"}', values: 1 1 stale}
    promql_expr_test:
      - expr: tt_ethernet_link_up
        eval_time: 1m
        exp_samples:
          - {labels: 'tt_ethernet_link_up{hostname="a",device="tt-0",chip="0",channel="8"}', value: 1}
          - {labels: 'tt_ethernet_link_up{hostname="a",device="tt-0",chip="0",channel="9"}', value: 0}
      - expr: tt_ethernet_link_up
        eval_time: 2m
        exp_samples: []

  - name: a FuriosaAI card has its holder's labels while it has one, and never the agent's
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{node="a",pod="agent",backend="furiosa",device="npu0",hardware_id="U",pci_address="P",driver_version="1",kind="primary"}', values: 1 1}
      - {series: 'polydra_device_allocation_info{backend="furiosa",device="npu0",namespace="ml",pod="p",container="x"}', values: 1 stale}
      - {series: 'polydra_device_allocation_info{backend="furiosa",device="npu0",via="npu0-cores-0",pod="part"}', values: _ 1}
      - {series: 'polydra_device_temperature_celsius{pod="agent",backend="furiosa",device="npu0"}', values: 60 40}
      - {series: 'polydra_device_temperature_celsius{pod="agent",backend="furiosa",device="npu0",part="ambient"}', values: 35 30}
      - {series: 'polydra_device_core_utilization_ratio{pod="agent",backend="furiosa",device="npu0",part="pe3"}', values: 0.5 0}
    promql_expr_test:
      - expr: furiosa_npu_core_utilization
        exp_samples:
          - labels: 'furiosa_npu_core_utilization{arch="rngd",core="3",device="npu0",uuid="U",pci_bus_id="P",driver_version="1",hostname="a",namespace="ml",pod="p",container="x"}'
            value: 50
      - expr: sum by (core, label, pod) (furiosa_npu_hw_temperature)
        eval_time: 1m
        exp_samples:
          - {labels: '{core="0-7",label="peak"}', value: 40}
          - {labels: '{core="0-7",label="ambient"}', value: 30}

  - name: a whole NVIDIA GPU has the exporter's labels and units, and one holder of several
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-2",hardware_id="GPU-u",model="NVIDIA H100",pci_address="0000:18:00.0",driver_version="550.1",kind="primary"}', values: '1x2'}
      - {series: 'polydra_device_info{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-2-mig-1g10gb-19-0",hardware_id="GPU-u/mig-19-0",kind="secondary"}', values: '1x2'}
      - {series: 'polydra_device_alive{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-2"}', values: '1x2'}
      - {series: 'polydra_device_gpu_index{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-2"}', values: '0x2'}
      - {series: 'polydra_device_memory_used_bytes{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-2"}', values: '1073742000x2'}
      - {series: 'polydra_device_energy_joules_total{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-2"}', values: '9000x2'}
      - {series: 'polydra_device_clock_hertz{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-2",part="sm"}', values: '1980000000x2'}
      - {series: 'polydra_device_utilization_ratio{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-2"}', values: '0.25x2'}
      - {series: 'polydra_device_nvlink_bytes_total{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-2",part="tx"}', values: '0+61440000x2'}
      - {series: 'polydra_device_nvlink_bytes_total{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-2",part="rx"}', values: '0+122880000x2'}
      - {series: 'polydra_device_allocation_info{instance="a:9477",backend="nvidia",device="gpu-2",namespace="ml",pod="p",container="x"}', values: '1x2'}
      - {series: 'polydra_device_allocation_info{instance="a:9477",backend="nvidia",device="gpu-2",namespace="ml",pod="q",container="x"}', values: '_ 1 1'}
    promql_expr_test:
      - expr: DCGM_FI_DEV_GPU_UTIL
        exp_samples:
          - labels: 'DCGM_FI_DEV_GPU_UTIL{instance="a:9477",gpu="0",UUID="GPU-u",device="nvidia2",polydra_device="gpu-2",pci_bus_id="00000000:18:00.0",modelName="NVIDIA H100",hostname="a",Hostname="a",DCGM_FI_DRIVER_VERSION="550.1",namespace="ml",pod="p",container="x"}'
            value: 25
      - expr: sum by (__name__) ({__name__=~"DCGM_.+"})
        eval_time: 2m
        exp_samples:
          - {labels: DCGM_FI_DEV_GPU_UTIL, value: 25}
          - {labels: DCGM_FI_DEV_FB_USED, value: 1024}
          - {labels: DCGM_FI_DEV_SM_CLOCK, value: 1980}
          - {labels: DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION, value: 9000000}
          - {labels: DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL, value: 3}

  - name: MIG devices take their GPU's place, with its sensors and their own memory and holders
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3",hardware_id="GPU-u",kind="primary"}', values: '1'}
      - {series: 'polydra_device_info{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3-mig-1g10gb-19-0",hardware_id="GPU-u/mig-19-0",kind="secondary"}', values: '1'}
      - {series: 'polydra_device_info{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3-mig-3g40gb-9-4",hardware_id="GPU-u/mig-9-4",kind="secondary"}', values: '1'}
      - {series: 'polydra_device_alive{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3"}', values: '1'}
      - {series: 'polydra_device_power_watts{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3"}', values: '70'}
      - {series: 'polydra_device_gpu_index{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3"}', values: '1'}
      - {series: 'polydra_device_gpu_index{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3-mig-1g10gb-19-0"}', values: '1'}
      - {series: 'polydra_device_gpu_index{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3-mig-3g40gb-9-4"}', values: '1'}
      - {series: 'polydra_device_gpu_instance_id{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3-mig-1g10gb-19-0",part="1g.10gb"}', values: '7'}
      - {series: 'polydra_device_gpu_instance_id{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3-mig-3g40gb-9-4",part="3g.40gb"}', values: '2'}
      - {series: 'polydra_device_memory_used_bytes{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3-mig-1g10gb-19-0"}', values: '1048576'}
      - {series: 'polydra_device_memory_used_bytes{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-3-mig-3g40gb-9-4"}', values: '2097152'}
      - {series: 'polydra_device_allocation_info{instance="a:9477",backend="nvidia",device="gpu-3-mig-3g40gb-9-4",pod="p"}', values: '1'}
      - {series: 'polydra_device_allocation_info{instance="a:9477",backend="nvidia",device="gpu-3",via="gpu-3-mig-3g40gb-9-4",pod="p"}', values: '1'}
    promql_expr_test:
      - expr: sum by (__name__, gpu, device, UUID, GPU_I_ID, GPU_I_PROFILE, pod) ({__name__=~"DCGM_.+"})
        exp_samples:
          - {labels: 'DCGM_FI_DEV_POWER_USAGE{gpu="1",device="nvidia3",UUID="GPU-u",GPU_I_ID="7",GPU_I_PROFILE="1g.10gb"}', value: 70}
          - {labels: 'DCGM_FI_DEV_POWER_USAGE{gpu="1",device="nvidia3",UUID="GPU-u",GPU_I_ID="2",GPU_I_PROFILE="3g.40gb",pod="p"}', value: 70}
          - {labels: 'DCGM_FI_DEV_FB_USED{gpu="1",device="nvidia3",UUID="GPU-u",GPU_I_ID="7",GPU_I_PROFILE="1g.10gb"}', value: 1}
          - {labels: 'DCGM_FI_DEV_FB_USED{gpu="1",device="nvidia3",UUID="GPU-u",GPU_I_ID="2",GPU_I_PROFILE="3g.40gb",pod="p"}', value: 2}

  - name: a GPU that has fallen off the bus, and has no index, still shows its Xid
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-1",hardware_id="GPU-u",kind="primary"}', values: '1'}
      - {series: 'polydra_device_alive{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-1"}', values: '0'}
      - {series: 'polydra_device_last_xid{instance="a:9477",node="a",pod="agent",backend="nvidia",device="gpu-1"}', values: '79'}
    promql_expr_test:
      - expr: sum by (gpu, UUID, pod) (DCGM_FI_DEV_XID_ERRORS)
        exp_samples: [{labels: '{UUID="GPU-u"}', value: 79}]

  - name: an AMD GPU has the exporter's labels and units, and its model's name for power
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{node="a",pod="agent",backend="amd",device="gpu-1-128",hardware_id="a1",model="AMD_Instinct_MI210",driver_version="6",firmware_version="113",kind="primary"}', values: '1'}
      - {series: 'polydra_device_alive{node="a",pod="agent",backend="amd",device="gpu-1-128"}', values: '1'}
      - {series: 'polydra_device_temperature_celsius{node="a",pod="agent",backend="amd",device="gpu-1-128"}', values: '46'}
      - {series: 'polydra_device_temperature_celsius{node="a",pod="agent",backend="amd",device="gpu-1-128",part="edge"}', values: '37'}
      - {series: 'polydra_device_power_watts{node="a",pod="agent",backend="amd",device="gpu-1-128"}', values: '42'}
      - {series: 'polydra_device_utilization_ratio{node="a",pod="agent",backend="amd",device="gpu-1-128"}', values: '0.5'}
      - {series: 'polydra_device_memory_total_bytes{node="a",pod="agent",backend="amd",device="gpu-1-128"}', values: '4194304'}
      - {series: 'polydra_device_memory_used_bytes{node="a",pod="agent",backend="amd",device="gpu-1-128"}', values: '1048576'}
      - {series: 'polydra_device_allocation_info{backend="amd",device="gpu-1-128",namespace="ml",pod="p",container="x"}', values: '1'}
    promql_expr_test:
      - expr: amd_gpu_edge_temperature
        exp_samples:
          - labels: 'amd_gpu_edge_temperature{gpu_id="1",gpu_partition_id="0",device="gpu-1-128",card_model="AMD_Instinct_MI210",driver_version="6",vbios_version="113",hostname="a",namespace="ml",pod="p",container="x"}'
            value: 37
      - expr: sum by (__name__) ({__name__=~"amd_gpu_.*(power|activity|free_vram)"})
        exp_samples:
          - {labels: amd_gpu_average_package_power, value: 42}
          - {labels: amd_gpu_gfx_activity, value: 50}
          - {labels: amd_gpu_free_vram, value: 3}

  - name: partitions made on demand take their GPU's place while they exist, and the first has its sensors
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{node="a",pod="agent",backend="amd",device="gpu-8-136",hardware_id="a1",kind="primary"}', values: '1 1'}
      - {series: 'polydra_device_info{node="a",pod="agent",backend="amd",device="gpu-8-136-dpx-0",hardware_id="a1-dpx-0",kind="secondary"}', values: '1 1'}
      - {series: 'polydra_device_info{node="a",pod="agent",backend="amd",device="gpu-8-136-dpx-1",hardware_id="a1-dpx-1",kind="secondary"}', values: '1 1'}
      - {series: 'polydra_device_alive{node="a",pod="agent",backend="amd",device="gpu-8-136"}', values: '1 1'}
      - {series: 'polydra_device_alive{node="a",pod="agent",backend="amd",device="gpu-8-136-dpx-0"}', values: '_ 1'}
      - {series: 'polydra_device_alive{node="a",pod="agent",backend="amd",device="gpu-8-136-dpx-1"}', values: '_ 1'}
      - {series: 'polydra_device_power_watts{node="a",pod="agent",backend="amd",device="gpu-8-136"}', values: '141 300'}
      - {series: 'polydra_device_memory_total_bytes{node="a",pod="agent",backend="amd",device="gpu-8-136"}', values: '4194304 4194304'}
      - {series: 'polydra_device_memory_total_bytes{node="a",pod="agent",backend="amd",device="gpu-8-136-dpx-0"}', values: '_ 2097152'}
      - {series: 'polydra_device_memory_total_bytes{node="a",pod="agent",backend="amd",device="gpu-8-136-dpx-1"}', values: '_ 2097152'}
    promql_expr_test:
      - expr: sum by (__name__, device) ({__name__=~"amd_gpu_(package_power|total_vram)"})
        exp_samples:
          - {labels: 'amd_gpu_package_power{device="gpu-8-136"}', value: 141}
          - {labels: 'amd_gpu_total_vram{device="gpu-8-136"}', value: 4}
      - expr: sum by (__name__, gpu_partition_id) ({__name__=~"amd_gpu_(package_power|total_vram|nodes_total)"})
        eval_time: 1m
        exp_samples:
          - {labels: 'amd_gpu_package_power{gpu_partition_id="0"}', value: 300}
          - {labels: 'amd_gpu_total_vram{gpu_partition_id="0"}', value: 2}
          - {labels: 'amd_gpu_total_vram{gpu_partition_id="1"}', value: 2}
          - {labels: amd_gpu_nodes_total, value: 2}
