# promtool test rules packaging/monitoring/tests/*.yaml
rule_files: [../alerts.yaml]
tests:
  - name: a broken card alerts once, and once more for the pod on its partition
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{node="a",device="npu0",kind="primary"}', values: 1x10}
      - {series: 'polydra_device_info{node="a",device="npu0-cores-0",kind="secondary"}', values: 1x10}
      - {series: 'polydra_device_health_info{node="a",device="npu0",health="healthy"}', values: 1 1 stale}
      - {series: 'polydra_device_health_info{node="a",device="npu0",health="unhealthy",reason="dead"}', values: _ _ 1x8}
      - {series: 'polydra_device_health_info{node="a",device="npu0-cores-0",health="unhealthy",reason="dead"}', values: _ _ 1x8}
      - {series: 'polydra_device_allocation_info{node="a",device="npu0-cores-0",namespace="ml",pod="train"}', values: 1x10}
      - {series: 'polydra_device_allocation_info{node="a",device="npu0",via="npu0-cores-0",namespace="ml",pod="train"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: PolydraPodOnUnhealthyDevice}
      - {eval_time: 2m, alertname: PolydraDeviceUnhealthy}
      - eval_time: 2m
        alertname: PolydraPodOnUnhealthyDevice
        exp_alerts:
          - exp_labels: {severity: critical, node: a, device: npu0-cores-0, namespace: ml, pod: train}
            exp_annotations:
              summary: ml/train holds the unhealthy device npu0-cores-0 on a
              description: dead. To have the pod scheduled elsewhere, run `kubectl polydra drain a npu0`.
      - eval_time: 3m
        alertname: PolydraDeviceUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, node: a, device: npu0, health: unhealthy}
            exp_annotations:
              summary: npu0 on a is unhealthy
              description: dead. It gets no new pods. To empty it for repair, run `kubectl polydra drain a npu0`.

  - name: a cordoned or excluded chip still alerts, and a tray's pod is told of the broken chip alone
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{node="a",device="tt-tray-1",kind="secondary"}', values: 1x2}
      - {series: 'polydra_device_health_info{node="a",device="tt-tray-1",health="unhealthy",reason="hung"}', values: 1x2}
      - {series: 'polydra_device_health_info{node="a",device="tt-0",health="unhealthy",reason="hung"}', values: 1x2}
      - {series: 'polydra_device_health_info{node="a",device="tt-1",health="healthy"}', values: 1x2}
      - {series: 'polydra_device_health_info{node="a",device="tt-9",health="unhealthy",reason="hung"}', values: 1x2}
      - {series: 'polydra_device_cordon_info{node="a",device="tt-0",by="ana",reason="RMA 4711"}', values: 1x2}
      - {series: 'polydra_device_exclusion_info{node="a",device="tt-9"}', values: 1x2}
      - {series: 'polydra_device_allocation_info{node="a",device="tt-tray-1",namespace="ml",pod="train"}', values: 1x2}
      - {series: 'polydra_device_allocation_info{node="a",device="tt-0",via="tt-tray-1",namespace="ml",pod="train"}', values: 1x2}
      - {series: 'polydra_device_allocation_info{node="a",device="tt-1",via="tt-tray-1",namespace="ml",pod="train"}', values: 1x2}
    alert_rule_test:
      - eval_time: 2m
        alertname: PolydraPodOnUnhealthyDevice
        exp_alerts:
          - exp_labels: {severity: critical, node: a, device: tt-tray-1, namespace: ml, pod: train}
            exp_annotations:
              summary: ml/train holds the unhealthy device tt-tray-1 on a
              description: hung. To have the pod scheduled elsewhere, run `kubectl polydra drain a tt-0`.
      - eval_time: 2m
        alertname: PolydraDeviceUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, node: a, device: tt-0, health: unhealthy}
            exp_annotations:
              summary: tt-0 on a is unhealthy
              description: >-
                hung. It gets no new pods. ana has cordoned it: RMA 4711. To empty it for repair, run
                `kubectl polydra drain a tt-0`.
          - exp_labels: {severity: warning, node: a, device: tt-9, health: unhealthy}
            exp_annotations:
              summary: tt-9 on a is unhealthy
              description: >-
                hung. It gets no new pods. The setting exclude covers it. To empty it for repair, run
                `kubectl polydra drain a tt-9`.

  - name: a cordon alerts after three days, and only for the device that was named
    interval: 1m
    input_series:
      - {series: 'polydra_cordon_timestamp_seconds{node="a",device="npu0"}', values: -259140x3}
      - {series: 'polydra_device_cordon_info{node="a",device="npu0",by="ana"}', values: 1x3}
      - {series: 'polydra_device_cordon_info{node="a",device="npu0-cores-0",by="ana",via="npu0"}', values: 1x3}
      - {series: 'polydra_cordon_timestamp_seconds{node="a",device="npu1"}', values: 0x3}
    alert_rule_test:
      - {eval_time: 1m, alertname: PolydraCordonForgotten}
      - eval_time: 2m
        alertname: PolydraCordonForgotten
        exp_alerts:
          - exp_labels: {severity: warning, node: a, device: npu0}
            exp_annotations:
              summary: npu0 on a has been cordoned for 3d 0h 1m 0s
              description: ana has cordoned it. To return it to service, run `kubectl polydra uncordon a npu0`.

  - name: a stranded chip alerts with its pod, but a prepare that fails once does not
    interval: 1m
    input_series:
      - {series: 'polydra_device_stranded_info{node="a",backend="tpu",device="1",namespace="ml",pod="stuck"}', values: 1x6}
      - {series: 'polydra_device_stranded_info{node="a",backend="tpu",device="5",namespace="ml",pod="late"}', values: 1 1 stale}
    alert_rule_test:
      - eval_time: 5m
        alertname: PolydraDeviceStranded
        exp_alerts:
          - exp_labels: {severity: warning, node: a, backend: tpu, device: "1", namespace: ml, pod: stuck}
            exp_annotations:
              summary: Pod ml/stuck holds tpu device 1 on a, but cannot start
              description: >-
                No other pod can get the device meanwhile. Delete the pod, or correct the cause that
                `polydra claims` gives.

  - name: a reason that changes neither delays an alert nor makes a new one
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{instance="a",device="warm",kind="primary"}', values: 1x12}
      - {series: 'polydra_device_health_info{instance="a",device="warm",health="degraded",reason="at 91"}', values: 1x5 stale}
      - {series: 'polydra_device_health_info{instance="a",device="warm",health="degraded",reason="at 92"}', values: _x6 1x6}
      - {series: 'polydra_device_health_info{instance="a",device="hot",health="unhealthy",reason="at 101"}', values: 1x9 stale}
      - {series: 'polydra_device_health_info{instance="a",device="hot",health="unhealthy",reason="at 102"}', values: _x10 1x2}
      - {series: 'polydra_device_health_info{instance="b",device="hot",health="healthy",reason="of another node"}', values: 1x12}
      - {series: 'polydra_device_allocation_info{instance="a",device="hot",namespace="ml",pod="train"}', values: 1x12}
    alert_rule_test:
      - eval_time: 10m
        alertname: PolydraDeviceDegraded
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: warm, health: degraded}
            exp_annotations:
              summary: warm on a is degraded
              description: >-
                at 92. It works, but gets no new pods. To empty it for repair, run
                `kubectl polydra drain NODE warm`.
      - eval_time: 10m
        alertname: PolydraDeviceUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: hot, health: unhealthy}
            exp_annotations:
              summary: hot on a is unhealthy
              description: at 102. It gets no new pods. To empty it for repair, run `kubectl polydra drain NODE hot`.
      - eval_time: 10m
        alertname: PolydraPodOnUnhealthyDevice
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, device: hot, namespace: ml, pod: train}
            exp_annotations:
              summary: ml/train holds the unhealthy device hot on a
              description: at 102. To have the pod scheduled elsewhere, run `kubectl polydra drain NODE hot`.

  - name: a TPU that never came, a degraded chip and a hot one
    interval: 1m
    input_series:
      - {series: 'polydra_device_info{device="missing-3",kind="secondary"}', values: 1x20}
      - {series: 'polydra_device_health_info{device="missing-3",health="unhealthy"}', values: 1x20}
      - {series: 'polydra_device_info{device="tt-0",kind="primary"}', values: 1x20}
      - {series: 'polydra_device_health_info{device="tt-0",health="degraded"}', values: 1x20}
      - {series: 'polydra_device_health_info{device="tt-tray-1",health="degraded"}', values: 1x20}
      - {series: 'polydra_device_temperature_celsius{device="tt-0"}', values: 86x20}
      - {series: 'polydra_device_temperature_limit_celsius{device="tt-0"}', values: 90x20}
      - {series: 'polydra_device_temperature_celsius{device="tt-1"}', values: 84x20}
      - {series: 'polydra_device_temperature_limit_celsius{device="tt-1"}', values: 90x20}
    promql_expr_test:
      - expr: &firing count by (alertname, device, instance) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="PolydraDeviceUnhealthy",device="missing-3"}', value: 1}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="PolydraDeviceUnhealthy",device="missing-3"}', value: 1}
          - {labels: '{alertname="PolydraDeviceDegraded",device="tt-0"}', value: 1}
          - {labels: '{alertname="PolydraDeviceHot",device="tt-0"}', value: 1}

  - name: each fault of an agent has its alert, and a well agent or another program has none
    interval: 1m
    input_series:
      - {series: 'up{instance="down"}', values: 1 0x30}
      - {series: 'polydra_build_info{instance="down"}', values: 1 stale}
      - {series: 'up{instance="other-program"}', values: 0x30}
      - {series: 'polydra_ready{instance="unready"}', values: 0x30}
      - {series: 'polydra_backend_up{instance="broken"}', values: 0x30}
      - {series: 'polydra_backend_restarts_total{instance="crashing"}', values: 0+1x30}
      - {series: 'polydra_backend_up{instance="stale"}', values: 1x30}
      - {series: 'polydra_device_info{instance="stale"}', values: 1x30}
      - {series: 'polydra_backend_readings_timestamp_seconds{instance="stale"}', values: 60x30}
      - {series: 'polydra_prepare_errors_total{instance="refusing"}', values: 0+1x30}
      - {series: 'polydra_unprepare_errors_total{instance="stuck"}', values: 0+1x30}
      - {series: 'polydra_prepare_duration_seconds_bucket{instance="slow",le="10"}', values: 0x30}
      - {series: 'polydra_prepare_duration_seconds_bucket{instance="slow",le="+Inf"}', values: 0+1x30}
      - {series: 'polydra_api_requests_total{instance="cut-off",code="none"}', values: 0+5x30}
      - {series: 'polydra_api_requests_total{instance="cut-off",code="200"}', values: 0+1x30}
      - {series: 'up{instance="well"}', values: 1x30}
      - {series: 'polydra_build_info{instance="well"}', values: 1x30}
      - {series: 'polydra_ready{instance="well"}', values: 1x26 0 0 0 0}
      - {series: 'polydra_backend_up{instance="well"}', values: 1x30}
      - {series: 'polydra_device_info{instance="well"}', values: 1x30}
      - {series: 'polydra_backend_restarts_total{instance="well"}', values: 0x20 1x9}
      - {series: 'polydra_backend_readings_timestamp_seconds{instance="well"}', values: 0+60x30}
      - {series: 'polydra_prepare_errors_total{instance="well"}', values: 0x22 1x7}
      - {series: 'polydra_prepare_duration_seconds_bucket{instance="well",le="1"}', values: 0+1x30}
      - {series: 'polydra_prepare_duration_seconds_bucket{instance="well",le="+Inf"}', values: 0+1x30}
      - {series: 'polydra_api_requests_total{instance="well",code="404"}', values: 0+5x30}
      - {series: 'polydra_api_requests_total{instance="well",code="500"}', values: 0+1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="PolydraAgentDown",instance="down"}', value: 1}
          - {labels: '{alertname="PolydraNotReady",instance="unready"}', value: 1}
          - {labels: '{alertname="PolydraBackendDown",instance="broken"}', value: 1}
          - {labels: '{alertname="PolydraBackendRestarting",instance="crashing"}', value: 1}
          - {labels: '{alertname="PolydraReadingsStale",instance="stale"}', value: 1}
          - {labels: '{alertname="PolydraPrepareFailing",instance="refusing"}', value: 1}
          - {labels: '{alertname="PolydraUnprepareFailing",instance="stuck"}', value: 1}
          - {labels: '{alertname="PolydraPrepareSlow",instance="slow"}', value: 1}
          - {labels: '{alertname="PolydraApiFailing",instance="cut-off"}', value: 1}
