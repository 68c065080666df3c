# promtool test rules packaging/monitoring/tests/*.yaml
# Hours are rounded to minutes, since promtool compares exactly.
rule_files: [../usage.yaml]
evaluation_interval: 1m
tests:
  - name: chip-hours count fractions, and only while a pod is there
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{node="a",pod="agent",device="npu0",model="rngd",kind="primary"}', values: 1x60}
      - {series: 'polydra_device_info{node="a",pod="agent",device="npu1",model="rngd",kind="primary"}', values: 1x60}
      - {series: 'polydra_chip_held_ratio{node="a",device="npu0",namespace="ml",pod="first"}', values: _ 1x9 stale}
      - {series: 'polydra_chip_held_ratio{node="a",device="npu0",namespace="ml",pod="second"}', values: _x31 1x19 stale}
      - {series: 'polydra_chip_held_ratio{node="a",device="npu1",namespace="web",pod="core"}', values: 0.125x60}
      - {series: 'polydra_chip_held_ratio{node="a",device="npu1",namespace="web",pod="half"}', values: 0.5x60}
    promql_expr_test:
      - expr: &minutes round(60 * sum_over_time(namespace:polydra_chip_hours:increment[1d]), 0.5)
        eval_time: 60m
        exp_samples:
          - {labels: '{namespace="ml",model="rngd"}', value: 30}
          - {labels: '{namespace="web",model="rngd"}', value: 37.5}

  - name: a gap in scrapes is bridged for the pods that were there when it began
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{node="a",instance="a",device="0",kind="primary"}', values: 1x10 stale _x9 1x39}
      - {series: 'polydra_chip_held_ratio{node="a",instance="a",device="0",namespace="stays"}', values: 0.5x10 stale _x9 0.5x39}
      - {series: 'polydra_chip_held_ratio{node="a",instance="a",device="0",namespace="left-before"}', values: 0.25x8 stale}
      - {series: 'polydra_chip_held_ratio{node="a",instance="a",device="0",namespace="left-during"}', values: 0.25x10 stale}
    promql_expr_test:
      - expr: *minutes
        eval_time: 60m
        exp_samples:
          - {labels: '{namespace="stays"}', value: 30}
          - {labels: '{namespace="left-before"}', value: 2}
          - {labels: '{namespace="left-during"}', value: 5}

  - name: a node that dies is counted for another 15 minutes
    interval: 30s
    input_series:
      - {series: 'polydra_device_info{node="a",device="0",kind="primary"}', values: 1x21 stale}
      - {series: 'polydra_chip_held_ratio{node="a",device="0",namespace="ml"}', values: 1x21 stale}
    promql_expr_test:
      - expr: *minutes
        eval_time: 60m
        exp_samples: [{labels: '{namespace="ml"}', value: 25}]

  - name: two agents of one node count once, and nodes without that label still count apart
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{node="a",instance="old",device="0",kind="primary"}', values: 1x6 stale}
      - {series: 'polydra_chip_held_ratio{node="a",instance="old",device="0",namespace="ml",pod="p"}', values: 1x6 stale}
      - {series: 'polydra_device_info{node="a",instance="new",device="0",kind="primary"}', values: _x3 1x7}
      - {series: 'polydra_chip_held_ratio{node="a",instance="new",device="0",namespace="ml",pod="p"}', values: _x3 1x7}
      - {series: 'polydra_device_info{instance="b",device="0",kind="primary"}', values: 1x10}
      - {series: 'polydra_chip_held_ratio{instance="b",device="0",namespace="web",pod="p"}', values: 1x10}
      - {series: 'polydra_device_info{instance="c",device="0",kind="primary"}', values: 1x10}
      - {series: 'polydra_chip_held_ratio{instance="c",device="0",namespace="web",pod="q"}', values: 1x10}
    promql_expr_test:
      - expr: *minutes
        eval_time: 10m
        exp_samples:
          - {labels: '{namespace="ml"}', value: 10}
          - {labels: '{namespace="web"}', value: 20}

  - name: a partition is judged by its own reading, and else by the worst that its chip's allows
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{device="busy",kind="primary"}', values: '1'}
      - {series: 'polydra_device_utilization_ratio{device="busy"}', values: '0.4'}
      - {series: 'polydra_device_utilization_ratio{device="busy-0"}', values: '0.8'}
      - {series: 'polydra_device_utilization_ratio{device="busy-1"}', values: '0'}
      - {series: 'polydra_device_allocation_info{device="busy",via="busy-0",pod="works"}', values: '1'}
      - {series: 'polydra_device_allocation_info{device="busy-0",pod="works"}', values: '1'}
      - {series: 'polydra_chip_held_ratio{device="busy",pod="works"}', values: '0.5'}
      - {series: 'polydra_device_allocation_info{device="busy",via="busy-1",pod="rests",container="x"}', values: '1'}
      - {series: 'polydra_device_allocation_info{device="busy",via="busy-1",pod="rests",container="y"}', values: '1'}
      - {series: 'polydra_device_allocation_info{device="busy-1",pod="rests"}', values: '1'}
      - {series: 'polydra_chip_held_ratio{device="busy",pod="rests"}', values: '0.25'}
      # This chip reports only as a whole, and all of its load could be on one eighth.
      - {series: 'polydra_device_info{device="quiet",kind="primary"}', values: '1'}
      - {series: 'polydra_device_utilization_ratio{device="quiet"}', values: '0.00390625'}
      - {series: 'polydra_device_allocation_info{device="quiet",via="quiet-0",pod="eighth"}', values: '1'}
      - {series: 'polydra_chip_held_ratio{device="quiet",pod="eighth"}', values: '0.125'}
      - {series: 'polydra_device_allocation_info{device="quiet",via="quiet-1",pod="half"}', values: '1'}
      - {series: 'polydra_chip_held_ratio{device="quiet",pod="half"}', values: '0.5'}
      # Shares of a chip have its reading as it is.
      - {series: 'polydra_device_info{device="shared",kind="primary"}', values: '1'}
      - {series: 'polydra_device_utilization_ratio{device="shared"}', values: '0.00390625'}
      - {series: 'polydra_device_allocation_info{device="shared",pod="share"}', values: '1'}
      - {series: 'polydra_chip_held_ratio{device="shared",pod="share"}', values: '0.125'}
      # Of this pod's two partitions, one is idle and the other has no reading.
      - {series: 'polydra_device_info{device="patchy",kind="primary"}', values: '1'}
      - {series: 'polydra_device_utilization_ratio{device="patchy-0"}', values: '0'}
      - {series: 'polydra_device_allocation_info{device="patchy",via="patchy-0",pod="two"}', values: '1'}
      - {series: 'polydra_device_allocation_info{device="patchy",via="patchy-1",pod="two"}', values: '1'}
      - {series: 'polydra_chip_held_ratio{device="patchy",pod="two"}', values: '0.25'}
    promql_expr_test:
      - expr: max by (pod) (pod:polydra_chip_utilization:max5m)
        exp_samples:
          - {labels: '{pod="works"}', value: 0.8}
          - {labels: '{pod="rests"}', value: 0}
          - {labels: '{pod="eighth"}', value: 0.03125}
          - {labels: '{pod="half"}', value: 0.0078125}
          - {labels: '{pod="share"}', value: 0.00390625}
      - expr: sum by (pod) (pod:polydra_chip_idle:ratio)
        exp_samples:
          - {labels: '{pod="rests"}', value: 0.25}
          - {labels: '{pod="half"}', value: 0.5}
          - {labels: '{pod="share"}', value: 0.125}

  - name: a chip is idle only while its readings say so
    interval: 30s
    input_series:
      - {series: 'polydra_device_info{backend="tpu",device="0",kind="primary"}', values: 1x240}
      - {series: 'polydra_device_allocation_info{backend="tpu",device="0",namespace="idle",pod="p"}', values: 1x240}
      - {series: 'polydra_chip_held_ratio{backend="tpu",device="0",namespace="idle",pod="p"}', values: 1x240}
      - {series: 'polydra_device_utilization_ratio{backend="tpu",device="0"}', values: 0x240}
      # One busy scrape, between two evaluations.
      - {series: 'polydra_device_info{backend="tpu",device="1",kind="primary"}', values: 1x240}
      - {series: 'polydra_device_allocation_info{backend="tpu",device="1",namespace="burst",pod="p"}', values: 1x240}
      - {series: 'polydra_chip_held_ratio{backend="tpu",device="1",namespace="burst",pod="p"}', values: 1x240}
      - {series: 'polydra_device_utilization_ratio{backend="tpu",device="1"}', values: 0x120 0.9 0x118}
      - {series: 'polydra_device_info{backend="tpu",device="2",kind="primary"}', values: 1x240}
      - {series: 'polydra_device_allocation_info{backend="tpu",device="2",namespace="fell-silent",pod="p"}', values: 1x240}
      - {series: 'polydra_chip_held_ratio{backend="tpu",device="2",namespace="fell-silent",pod="p"}', values: 1x240}
      - {series: 'polydra_device_utilization_ratio{backend="tpu",device="2"}', values: 0x20 stale}
      - {series: 'polydra_device_info{backend="tt",device="0",kind="primary"}', values: 1x240}
      - {series: 'polydra_device_allocation_info{backend="tt",device="0",namespace="no-reading",pod="p"}', values: 1x240}
      - {series: 'polydra_chip_held_ratio{backend="tt",device="0",namespace="no-reading",pod="p"}', values: 1x240}
    promql_expr_test:
      - expr: round(60 * sum by (namespace) (sum_over_time(namespace:polydra_idle_chip_hours:increment[1d])))
        eval_time: 2h
        exp_samples:
          - {labels: '{namespace="idle"}', value: 120}
          - {labels: '{namespace="burst"}', value: 115}
          - {labels: '{namespace="fell-silent"}', value: 10}
      - expr: max by (namespace) (pod:polydra_chip_idle:seconds) / 60
        eval_time: 2h
        exp_samples:
          - {labels: '{namespace="idle"}', value: 120}
          - {labels: '{namespace="burst"}', value: 54}
    alert_rule_test:
      - {eval_time: 119m, alertname: PolydraChipsIdle}
      - eval_time: 2h
        alertname: PolydraChipsIdle
        exp_alerts:
          - exp_labels: {severity: info, backend: tpu, namespace: idle, pod: p}
            exp_annotations:
              summary: idle/p has left tpu chips idle for two hours, 1 in all
              description: No other pod can get them meanwhile. Ask its owner whether it can be deleted.
