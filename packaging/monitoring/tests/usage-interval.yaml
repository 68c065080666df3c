# promtool test rules packaging/monitoring/tests/*.yaml
# A file has only one evaluation interval, and usage.yaml beside this one has the usual minute.
rule_files: [../usage.yaml]
evaluation_interval: 150s
tests:
  - name: an hour is an hour at other intervals too
    interval: 15s
    input_series:
      - {series: 'polydra_device_info{device="0",kind="primary"}', values: 1x240}
      - {series: 'polydra_device_allocation_info{device="0",namespace="ml"}', values: 1x240}
      - {series: 'polydra_chip_held_ratio{device="0",namespace="ml"}', values: 1x240}
      - {series: 'polydra_device_utilization_ratio{device="0"}', values: 0x240}
    promql_expr_test:
      - expr: round(3600 * sum_over_time(namespace:polydra_chip_hours:increment[1d]))
        eval_time: 1h
        exp_samples: &hour [{labels: '{namespace="ml"}', value: 3600}]
      - expr: round(3600 * sum_over_time(namespace:polydra_idle_chip_hours:increment[1d]))
        eval_time: 1h
        exp_samples: *hour
      - expr: max by (namespace) (pod:polydra_chip_idle:seconds)
        eval_time: 1h
        exp_samples: *hour
