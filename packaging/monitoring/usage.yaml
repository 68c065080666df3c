# Recording rules for chip-hours and for chips that are held but idle. docs/metrics.md says how to
# load and query them. They work at any evaluation interval under five minutes, and are one group
# because they must run in order.
#
# Results are by `node` and not by `instance`, so that two agents that overlap during an upgrade
# count once. `max by` also drops the agent's own namespace and pod, which a scrape attaches.
groups:
  - name: polydra-usage
    rules:
      # Measured and not assumed, since Prometheus skips evaluations when it is busy or restarts.
      - record: rules:polydra_usage_interval:seconds
        expr: (time() - timestamp(rules:polydra_usage_interval:seconds)) or on () vector(0)

      # Pods keep their chips while their agent cannot be scraped, so the rule then repeats its own
      # last result. last_over_time would also bring back pods that had ended before the gap.
      - record: pod:polydra_chip_held:ratio
        expr: |
          max by (node, backend, model, device, namespace, pod) (
            polydra_chip_held_ratio
              * on (job, instance, backend, device) group_left (model)
            max by (job, instance, backend, device, model) (polydra_device_info{kind="primary"}))
          or on (node, backend, device, namespace, pod) (
            pod:polydra_chip_held:ratio
              and on (node, backend, device, namespace, pod)
            present_over_time(polydra_chip_held_ratio[15m])
              unless on (node, backend)
            polydra_device_info{kind="primary"})

      # The chip-hours since the previous evaluation, which sum_over_time adds up for any period.
      - record: namespace:polydra_chip_hours:increment
        expr: |
          sum by (namespace, backend, model) (pod:polydra_chip_held:ratio)
            * on () group_left rules:polydra_usage_interval:seconds / 3600

      # The `and` keeps an old reading from standing in for one that is missing now.
      - record: device:polydra_device_utilization:max5m
        expr: |
          max by (job, instance, backend, device) (
            max_over_time(polydra_device_utilization_ratio{part=""}[5m])
              and polydra_device_utilization_ratio{part=""})

      # Each way in which a pod holds a chip: `via` is a partition or tray, or else empty.
      - record: pod:polydra_chip_holding:info
        expr: |
          max by (job, instance, node, backend, device, namespace, pod, via) (
            polydra_device_allocation_info
              and on (job, instance, backend, device, namespace, pod) polydra_chip_held_ratio)

      # The first of these that exists: the reading of the partition or tray itself, that of a whole
      # chip, and the chip's as if all of its load were on the pod's partitions. Without any, the
      # holding is +Inf, so that the pod's other partitions cannot make it look idle.
      - record: pod:polydra_chip_utilization:max5m
        expr: |
          max by (node, backend, device, namespace, pod) (
              pod:polydra_chip_holding:info * on (job, instance, backend, via) group_left
                label_replace(device:polydra_device_utilization:max5m, "via", "$1", "device", "(.+)")
            or
              pod:polydra_chip_holding:info{via=""} * on (job, instance, backend, device) group_left
                device:polydra_device_utilization:max5m
            or
              clamp_max(
                pod:polydra_chip_holding:info * on (job, instance, backend, device) group_left
                  device:polydra_device_utilization:max5m
                / on (job, instance, backend, device, namespace, pod) group_left
                  max by (job, instance, backend, device, namespace, pod) (polydra_chip_held_ratio),
                1)
            or
              pod:polydra_chip_holding:info * Inf
          ) < Inf

      - record: pod:polydra_chip_idle:ratio
        expr: |
          pod:polydra_chip_held:ratio
            and on (node, backend, device, namespace, pod) pod:polydra_chip_utilization:max5m < 0.01

      # Starts again from 0 after any load, and after any time without a reading.
      - record: pod:polydra_chip_idle:seconds
        expr: |
          (pod:polydra_chip_idle:seconds + on () group_left rules:polydra_usage_interval:seconds
            and pod:polydra_chip_idle:ratio)
          or 0 * pod:polydra_chip_idle:ratio

      - record: namespace:polydra_idle_chip_hours:increment
        expr: |
          sum by (namespace, backend, model) (pod:polydra_chip_idle:ratio)
            * on () group_left rules:polydra_usage_interval:seconds / 3600

      - alert: PolydraChipsIdle
        expr: |
          sum by (node, backend, namespace, pod) (
            pod:polydra_chip_idle:ratio and pod:polydra_chip_idle:seconds >= 2 * 3600)
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }} has left {{ $labels.backend }} chips idle for
            two hours, {{ $value | printf "%.3g" }} in all
          description: No other pod can get them meanwhile. Ask its owner whether it can be deleted.
