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
