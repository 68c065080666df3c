# Prometheus alerts for Polydra. docs/metrics.md says how to load them.
groups:
  - name: polydra-devices
    rules:
      # A reason may change at every scrape, so as a label it would make a new alert each time.
      - alert: PolydraPodOnUnhealthyDevice
        expr: |
          polydra_device_allocation_info{via=""}
            and on (job, instance, backend, device)
          polydra_device_health_info{health="unhealthy"}
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ or $labels.pod $labels.claim }} holds the unhealthy device
            {{ $labels.device }} on {{ or $labels.node $labels.instance }}
          description: >-
            {{ range printf "polydra_device_health_info{job=%q,instance=%q,backend=%q,device=%q}"
              $labels.job $labels.instance $labels.backend $labels.device | query
            }}{{ .Labels.reason }}. {{ end }}{{ $chip := $labels.device }}{{
              range printf `polydra_device_allocation_info{job=%q,instance=%q,backend=%q,via=%q}
                and on (job, instance, backend, device) polydra_device_health_info{health="unhealthy"}`
              $labels.job $labels.instance $labels.backend $labels.device | query
            }}{{ $chip = .Labels.device }}{{ end }}To have the pod scheduled elsewhere, run
            `kubectl polydra drain {{ or $labels.node "NODE" }} {{ $chip }}`.

      # A partition or tray only repeats its chip's health, but missing-N is a TPU that never appeared.
      - alert: PolydraDeviceUnhealthy
        expr: |
          max without (reason) (polydra_device_health_info{health="unhealthy"})
            unless on (job, instance, backend, device)
          polydra_device_info{kind="secondary", device!~"missing-.+"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ or $labels.node $labels.instance }} is unhealthy"
          description: >-
            {{ range printf "polydra_device_health_info{job=%q,instance=%q,backend=%q,device=%q}"
              $labels.job $labels.instance $labels.backend $labels.device | query
            }}{{ .Labels.reason }}. {{ end }}It gets no new pods. {{
              range printf "polydra_device_exclusion_info{job=%q,instance=%q,backend=%q,device=%q}"
              $labels.job $labels.instance $labels.backend $labels.device | query
            }}The setting exclude covers it. {{ end }}{{
              range printf "polydra_device_cordon_info{job=%q,instance=%q,backend=%q,device=%q}"
              $labels.job $labels.instance $labels.backend $labels.device | query
            }}{{ .Labels.by }} has cordoned it{{ with .Labels.reason }}: {{ . }}{{ end }}. {{ end }}To
            empty it for repair, run
            `kubectl polydra drain {{ or $labels.node "NODE" }} {{ $labels.device }}`.

      - alert: PolydraDeviceDegraded
        expr: |
          max without (reason) (polydra_device_health_info{health="degraded"})
            and on (job, instance, backend, device)
          polydra_device_info{kind="primary"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ or $labels.node $labels.instance }} is degraded"
          description: >-
            {{ range printf "polydra_device_health_info{job=%q,instance=%q,backend=%q,device=%q}"
              $labels.job $labels.instance $labels.backend $labels.device | query
            }}{{ .Labels.reason }}. {{ end }}It works, but gets no new pods. {{
              range printf "polydra_device_exclusion_info{job=%q,instance=%q,backend=%q,device=%q}"
              $labels.job $labels.instance $labels.backend $labels.device | query
            }}The setting exclude covers it. {{ end }}{{
              range printf "polydra_device_cordon_info{job=%q,instance=%q,backend=%q,device=%q}"
              $labels.job $labels.instance $labels.backend $labels.device | query
            }}{{ .Labels.by }} has cordoned it{{ with .Labels.reason }}: {{ . }}{{ end }}. {{ end }}To
            empty it for repair, run
            `kubectl polydra drain {{ or $labels.node "NODE" }} {{ $labels.device }}`.

      - alert: PolydraDeviceHot
        expr: polydra_device_temperature_celsius > polydra_device_temperature_limit_celsius - 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.device }} on {{ or $labels.node $labels.instance }} is at
            {{ $value | printf "%.0f" }} °C
          description: >-
            That is within 5 °C of its limit, or above. Check its cooling. To take its load off, run
            `kubectl polydra drain {{ or $labels.node "NODE" }} {{ $labels.device }}`.

      # Only the device that was named has a timestamp, so its partitions raise no alerts.
      - alert: PolydraCordonForgotten
        expr: time() - polydra_cordon_timestamp_seconds > 3 * 86400
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.device }} on {{ or $labels.node $labels.instance }} has been cordoned for
            {{ $value | humanizeDuration }}
          description: >-
            {{ range printf "polydra_device_cordon_info{job=%q,instance=%q,backend=%q,device=%q}"
              $labels.job $labels.instance $labels.backend $labels.device | query
            }}{{ .Labels.by }} has cordoned it{{ with .Labels.reason }}: {{ . }}{{ end }}. {{ end }}To
            return it to service, run
            `kubectl polydra uncordon {{ or $labels.node "NODE" }} {{ $labels.device }}`.

  - name: polydra-agents
    rules:
      # An agent is recognized by its earlier metrics, so the job may have any name.
      - alert: PolydraAgentDown
        expr: up == 0 and on (job, instance) last_over_time(polydra_build_info[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The agent on {{ or $labels.node $labels.instance }} does not answer
          description: Running pods keep their devices, but new ones cannot start. Read its log.

      - alert: PolydraNotReady
        expr: polydra_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ or $labels.node $labels.instance }} is not ready
          description: Its /readyz says why, and `polydra doctor` how to fix it.

      - alert: PolydraBackendDown
        expr: polydra_backend_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.backend }} backend on {{ or $labels.node $labels.instance }} is down
          description: Its devices get no new pods. The status page says why.

      - alert: PolydraBackendRestarting
        expr: increase(polydra_backend_restarts_total[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: >-
            The {{ $labels.backend }} backend on {{ or $labels.node $labels.instance }} keeps
            restarting
          description: It crashes or overruns its deadlines. The agent's log names the call.

      - alert: PolydraReadingsStale
        expr: |
          time() - (polydra_backend_readings_timestamp_seconds > 0) > 600
            and on (job, instance, backend) polydra_backend_up == 1
            and on (job, instance, backend) polydra_device_info
        labels: {severity: info}
        annotations:
          summary: >-
            The {{ $labels.backend }} backend on {{ or $labels.node $labels.instance }} has given no
            readings for ten minutes
          description: Alerts on temperature cannot fire meanwhile. Read the agent's log.

      - alert: PolydraPrepareFailing
        expr: rate(polydra_prepare_errors_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            A pod on {{ or $labels.node $labels.instance }} cannot get its {{ $labels.backend }}
            devices
          description: It stays in ContainerCreating. `polydra claims` names it and the cause.

      - alert: PolydraDeviceStranded
        expr: polydra_device_stranded_info
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Pod {{ $labels.namespace }}/{{ $labels.pod }} holds {{ $labels.backend }} device
            {{ $labels.device }} on {{ or $labels.node $labels.instance }}, but cannot start
          description: >-
            No other pod can get the device meanwhile. Delete the pod, or correct the cause that
            `polydra claims` gives.

      - alert: PolydraUnprepareFailing
        expr: rate(polydra_unprepare_errors_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.backend }} devices on {{ or $labels.node $labels.instance }} cannot be released
          description: No other pod gets them meanwhile. `polydra claims` names them and the cause.

      - alert: PolydraPrepareSlow
        expr: histogram_quantile(0.9, rate(polydra_prepare_duration_seconds_bucket[15m])) > 9
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            Preparing {{ $labels.backend }} devices on {{ or $labels.node $labels.instance }} is slow
          description: One claim in ten takes about 10 s or more. The kubelet gives up at 45 s.

      - alert: PolydraApiFailing
        expr: |
          sum without (method, resource, code)
            (rate(polydra_api_requests_total{code=~"none|401|429|5.."}[10m]))
          / sum without (method, resource, code) (rate(polydra_api_requests_total[10m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most API requests from {{ or $labels.node $labels.instance }} fail
          description: New claims cannot be prepared, nor changes of health published.

  # These are by `job` and not by replica, so that a change of leader restarts no alert.
  - name: polydra-controller
    rules:
      - alert: PolydraControllerDown
        expr: up == 0 and on (job, instance) last_over_time(polydra_controller_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The controller's replica {{ or $labels.pod $labels.instance }} does not answer
          description: >-
            Read its log. While no replica answers, pods that need its webhooks cannot be created.

      # A replica whose pod is gone has no `up` at all, so this goes by what was there before.
      - alert: PolydraControllerNoLeader
        expr: |
          max by (job) (last_over_time(polydra_controller_build_info[1d]))
            unless max by (job) (polydra_controller_leader) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the controller is the leader
          description: >-
            Evictions, repairs and rollouts have stopped. If a replica runs, its /readyz says why it
            cannot get the Lease.

      - alert: PolydraControllerCacheStale
        expr: min by (job, resource) (polydra_controller_cache_current) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The controller cannot watch {{ $labels.resource }}
          description: >-
            The jobs that need them are waiting. The controller's log gives the cause, such as a
            missing RBAC permission.

      # 429 is left out, because it is also how a disruption budget holds up a drain.
      - alert: PolydraControllerApiFailing
        expr: |
          sum by (job) (rate(polydra_controller_api_requests_total{code=~"none|401|403|5.."}[10m]))
            / sum by (job) (rate(polydra_controller_api_requests_total[10m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most of the controller's API requests fail
          description: Its jobs cannot act. Its log has the API server's answers.

      - alert: PolydraControllerJobFailing
        expr: sum by (job, reconciler) (rate(polydra_controller_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A step of the controller's job {{ $labels.reconciler }} keeps failing
          description: The leader's log names the object and the cause.

      # A refusal is a tenant's mistake, and so raises no alert.
      - alert: PolydraWebhookFailing
        expr: |
          sum by (job, webhook) (
            label_replace(rate(polydra_controller_wiring_reviews_total{result="failed"}[10m]),
              "webhook", "wiring", "", "")
            or
            label_replace(rate(polydra_controller_tpu_limits_reviews_total{result="failed"}[10m]),
              "webhook", "tpu_limits", "", "")) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook {{ $labels.webhook }} keeps failing to review pods
          description: >-
            Those pods are refused, or keep a TPU limit that can strand chips. Their creators are
            told the cause.

      # The lifetime is a setting. A certificate that has been served for three times as long as it
      # has left is in its last quarter, whatever that setting is.
      - alert: PolydraWebhookCertificateExpiring
        expr: |
          min by (job) (polydra_controller_wiring_certificate_expiry_seconds) - time()
            < 3600 / 3 * (count_over_time((
              min by (job) (polydra_controller_wiring_certificate_expiry_seconds)
                == min by (job) (polydra_controller_wiring_certificate_expiry_seconds @ end())
            )[30d:1h]) - 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The webhooks' certificate expires in {{ $value | humanizeDuration }}
          description: >-
            It should have been renewed by now, and pods that need the webhooks cannot be created
            once it expires. The controller's log says why it was not.

      - alert: PolydraConfigBlocked
        expr: |
          max by (job, config, condition) (polydra_controller_config_condition{condition!="Ready"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The AcceleratorConfig {{ $labels.config }} is blocked by {{ $labels.condition }}
          description: >-
            Changes to it have no effect. `kubectl describe acceleratorconfig {{ $labels.config }}`
            gives the cause.

      - alert: PolydraRolloutFailed
        expr: max by (job, config) (polydra_controller_rollout_nodes{state="failed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rollout of {{ $labels.config }} has failed on {{ $value }} of its nodes
          description: >-
            `kubectl describe acceleratorconfig {{ $labels.config }}` names the nodes and the causes.

      - alert: PolydraRolloutStuck
        expr: |
          max by (job, config) (polydra_controller_rollout_nodes{state="inProgress"}) > 0
            unless on (job, config) changes(polydra_controller_rollout_nodes{state="upToDate"}[10m]) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The rollout of {{ $labels.config }} has finished no node in two hours
          description: >-
            `kubectl describe acceleratorconfig {{ $labels.config }}` says what each node waits for.

      - alert: PolydraEvictionStuck
        expr: max by (job) (polydra_controller_evictions_pending{state="due"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pods on tainted devices are overdue for eviction
          description: The leader's log names the pods and the cause.

      - alert: PolydraTaintRuleUnusable
        expr: max by (job) (polydra_controller_eviction_unusable_rules) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The controller cannot evaluate the selector of a DeviceTaintRule
          description: >-
            The rule evicts no pod that asks by a limit. The Event SelectorNotEvaluated, in the
            namespace default, names it.

      - alert: PolydraNodePoolsFailing
        expr: |
          max by (job) (polydra_controller_node_pool_cloud_up) == 0
            or sum by (job) (increase(polydra_controller_node_pool_operations_total{result="failed"}[30m])) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The controller cannot list, create or delete node pools
          description: >-
            Jobs may wait for nodes, and unused pools may go on costing money. The leader's log has
            GKE's answers.

  - name: polydra-repairs
    rules:
      - alert: PolydraRepairNeedsPerson
        expr: max by (job, node, driver, device) (polydra_controller_repairs{phase="needs-person"})
        labels: {severity: warning}
        annotations:
          summary: The controller could not repair {{ $labels.device }} on {{ $labels.node }}
          description: >-
            It stays cordoned, and `kubectl polydra devices --node {{ $labels.node }}` says why. Once it
            works, run `kubectl polydra uncordon {{ $labels.node }} {{ $labels.device }}`.

      # Two hours is more than a repair's default timeouts allow. One that is waiting is held up by
      # others, which raise this alert themselves.
      - alert: PolydraRepairStuck
        expr: |
          max by (job, node, driver, device) (
            polydra_controller_repairs{phase=~"draining|resetting|checking"})
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The repair of {{ $labels.device }} on {{ $labels.node }} has taken two hours
          description: >-
            Other repairs may be waiting for it. To take it over, run
            `kubectl polydra drain {{ $labels.node }} {{ $labels.device }}`.
