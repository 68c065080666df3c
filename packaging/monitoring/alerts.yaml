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
            }}{{ .Labels.reason }}. {{ end }}Delete the pod to have it scheduled elsewhere.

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
            }}{{ .Labels.reason }}. {{ end }}It gets no new pods.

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
            }}{{ .Labels.reason }}. {{ end }}It works, but gets no new pods.

      - alert: PolydraDeviceHot
        expr: polydra_device_temperature_celsius > polydra_device_temperature_limit_celsius - 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.device }} on {{ or $labels.node $labels.instance }} is at
            {{ $value | printf "%.0f" }} °C
          description: That is within 5 °C of its limit, or above. Check its cooling.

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
