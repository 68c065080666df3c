# promtool test rules packaging/monitoring/tests/*.yaml
rule_files: [../alerts.yaml]
tests:
  - name: a replica that is down, and a controller without a leader, even if its pods are gone
    interval: 1m
    input_series:
      - {series: 'up{job="one-down",instance="a"}', values: 1 0x20}
      - {series: 'polydra_controller_build_info{job="one-down",instance="a"}', values: 1 stale}
      - {series: 'polydra_controller_leader{job="one-down",instance="a"}', values: 1 stale}
      - {series: 'polydra_controller_build_info{job="one-down",instance="b"}', values: 1x20}
      - {series: 'polydra_controller_leader{job="one-down",instance="b"}', values: 0 0 1x18}
      - {series: 'polydra_controller_build_info{job="no-lease"}', values: 1x20}
      - {series: 'polydra_controller_leader{job="no-lease"}', values: 0x20}
      - {series: 'polydra_controller_build_info{job="gone"}', values: 1 stale}
      - {series: 'polydra_controller_leader{job="gone"}', values: 1 stale}
      - {series: 'up{job="other-program"}', values: 0x20}
    promql_expr_test:
      - expr: &firing count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 4m
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PolydraControllerDown",job="one-down"}', value: 1}
          - {labels: '{alertname="PolydraControllerNoLeader",job="no-lease"}', value: 1}
          - {labels: '{alertname="PolydraControllerNoLeader",job="gone"}', value: 1}

  - name: each lasting fault has its alert, and neither a passing one nor a tenant's mistake has any
    interval: 1m
    input_series:
      - {series: 'polydra_controller_cache_current{job="forbidden",instance="a",resource="pods"}', values: 0x30}
      - {series: 'polydra_controller_cache_current{job="forbidden",instance="b",resource="pods"}', values: 1x30}
      - {series: 'polydra_controller_api_requests_total{job="cut-off",code="none"}', values: 0+5x30}
      - {series: 'polydra_controller_api_requests_total{job="cut-off",code="200"}', values: 0+1x30}
      - {series: 'polydra_controller_errors_total{job="erring",reconciler="configs"}', values: 0+2x30}
      - {series: 'polydra_controller_wiring_reviews_total{job="webhooks",result="failed"}', values: 0+1x30}
      - {series: 'polydra_controller_tpu_limits_reviews_total{job="webhooks",result="failed"}', values: 0+1x30}
      - {series: 'polydra_controller_config_condition{job="blocked",condition="NodeCoverageCollision"}', values: 1x30}
      - {series: 'polydra_controller_rollout_nodes{job="failed",state="failed"}', values: 2x30}
      - {series: 'polydra_controller_evictions_pending{job="overdue",state="due"}', values: 1x30}
      - {series: 'polydra_controller_eviction_unusable_rules{job="bad-rule"}', values: 1x30}
      - {series: 'polydra_controller_node_pool_cloud_up{job="no-cloud"}', values: 0x30}
      - {series: 'polydra_controller_node_pool_operations_total{job="no-quota",result="failed"}', values: 0+1x30}
      - {series: 'polydra_controller_cache_current{job="well",resource="pods"}', values: 1x27 0 0 0}
      - {series: 'polydra_controller_api_requests_total{job="well",code="429"}', values: 0+9x30}
      - {series: 'polydra_controller_api_requests_total{job="well",code="500"}', values: 0+1x30}
      - {series: 'polydra_controller_errors_total{job="well",reconciler="configs"}', values: 0x24 3x5}
      - {series: 'polydra_controller_wiring_reviews_total{job="well",result="refused"}', values: 0+1x30}
      - {series: 'polydra_controller_wiring_reviews_total{job="well",result="failed"}', values: 0x21 1x8}
      - {series: 'polydra_controller_config_condition{job="well",condition="Ready"}', values: 1x30}
      - {series: 'polydra_controller_config_condition{job="well",condition="NodeCoverageCollision"}', values: 0x30}
      - {series: 'polydra_controller_rollout_nodes{job="well",state="failed"}', values: 0x30}
      - {series: 'polydra_controller_evictions_pending{job="well",state="waiting"}', values: 4x30}
      - {series: 'polydra_controller_evictions_pending{job="well",state="due"}', values: 0x28 1 1}
      - {series: 'polydra_controller_eviction_unusable_rules{job="well"}', values: 0x30}
      - {series: 'polydra_controller_node_pool_cloud_up{job="well"}', values: 1x30}
      - {series: 'polydra_controller_node_pool_operations_total{job="well",result="failed"}', values: 0x9 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="PolydraControllerCacheStale",job="forbidden"}', value: 1}
          - {labels: '{alertname="PolydraControllerApiFailing",job="cut-off"}', value: 1}
          - {labels: '{alertname="PolydraControllerJobFailing",job="erring"}', value: 1}
          - {labels: '{alertname="PolydraWebhookFailing",job="webhooks"}', value: 2}
          - {labels: '{alertname="PolydraConfigBlocked",job="blocked"}', value: 1}
          - {labels: '{alertname="PolydraRolloutFailed",job="failed"}', value: 1}
          - {labels: '{alertname="PolydraEvictionStuck",job="overdue"}', value: 1}
          - {labels: '{alertname="PolydraTaintRuleUnusable",job="bad-rule"}', value: 1}
          - {labels: '{alertname="PolydraNodePoolsFailing",job="no-cloud"}', value: 1}
          - {labels: '{alertname="PolydraNodePoolsFailing",job="no-quota"}', value: 1}

  - name: a certificate of four hours alerts in its last hour, unless it was renewed
    interval: 1m
    input_series:
      - {series: 'polydra_controller_wiring_certificate_expiry_seconds{job="old",instance="a"}', values: 14400x99 stale}
      - {series: 'polydra_controller_wiring_certificate_expiry_seconds{job="old",instance="b"}', values: _x100 14400x100}
      - {series: 'polydra_controller_wiring_certificate_expiry_seconds{job="renewed"}', values: 14400x159 24000x40}
      - {series: 'polydra_controller_wiring_certificate_expiry_seconds{job="shortened"}', values: 7776000x169 13800x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 175m}
      - expr: *firing
        eval_time: 190m
        exp_samples:
          - {labels: '{alertname="PolydraWebhookCertificateExpiring",job="old"}', value: 1}

  - name: a long rollout alerts only if it finishes no node
    interval: 1m
    input_series:
      - {series: 'polydra_controller_rollout_nodes{config="stuck",state="inProgress"}', values: 1x130}
      - {series: 'polydra_controller_rollout_nodes{config="stuck",state="upToDate"}', values: 3x130}
      - {series: 'polydra_controller_rollout_nodes{config="moving",state="inProgress"}', values: 1x130}
      - {series: 'polydra_controller_rollout_nodes{config="moving",state="upToDate"}', values: 3x60 4x69}
    alert_rule_test:
      - eval_time: 130m
        alertname: PolydraRolloutStuck
        exp_alerts:
          - exp_labels: {severity: warning, config: stuck}
            exp_annotations:
              summary: The rollout of stuck has finished no node in two hours
              description: "`kubectl describe acceleratorconfig stuck` says what each node waits for."

  - name: a repair alerts if it fails or takes two hours, through changes of phase and of leader
    interval: 1m
    input_series:
      - {series: 'polydra_controller_repairs{instance="a",node="x",device="slow",phase="draining"}', values: 1x39 stale}
      - {series: 'polydra_controller_repairs{instance="b",node="x",device="slow",phase="resetting"}', values: _x40 1x80}
      - {series: 'polydra_controller_repairs{instance="b",node="x",device="next",phase="waiting"}', values: 1x120}
      - {series: 'polydra_controller_repairs{instance="b",node="x",device="dead",phase="needs-person"}', values: 1x120}
    alert_rule_test:
      - {eval_time: 119m, alertname: PolydraRepairStuck}
      - eval_time: 120m
        alertname: PolydraRepairStuck
        exp_alerts:
          - exp_labels: {severity: warning, node: x, device: slow}
            exp_annotations:
              summary: The repair of slow on x has taken two hours
              description: >-
                Other repairs may be waiting for it. To take it over, run `kubectl polydra drain x slow`.
      - eval_time: 120m
        alertname: PolydraRepairNeedsPerson
        exp_alerts:
          - exp_labels: {severity: warning, node: x, device: dead}
            exp_annotations:
              summary: The controller could not repair dead on x
              description: >-
                It stays cordoned, and `kubectl polydra devices --node x` says why. Once it works, run
                `kubectl polydra uncordon x dead`.
