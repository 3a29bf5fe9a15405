apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: dranet-sidecar
  namespace: kube-system
spec:
  groups:
    - name: dranet.records
      rules:
        - record: hook:dranet_hook_duration_seconds_bucket:rate5m
          expr: |
            sum by (hook, le) (rate(dranet_hook_duration_seconds_bucket{status!="noop"}[5m]))
        - record: hook:dranet_hook_duration_seconds:p50
          expr: |
            histogram_quantile(0.5, hook:dranet_hook_duration_seconds_bucket:rate5m)
        - record: hook:dranet_hook_duration_seconds:p99
          expr: |
            histogram_quantile(0.99, hook:dranet_hook_duration_seconds_bucket:rate5m)
        - record: cluster:dranet_pod_network_setup_duration_seconds:p99
          expr: |
            histogram_quantile(0.99,
              sum by (le) (rate(dranet_pod_network_setup_duration_seconds_bucket[5m])))
        - record: zone_provisioner:dranet_pods:sum
          expr: |
            sum by (zone, provisioner, phase) (dranet_pods
              * on (job, instance) group_left (zone, provisioner) dranet_node_info)
        - record: zone_provisioner:dranet_free_devices:sum
          expr: |
            sum by (zone, provisioner, feature, enabled) (dranet_free_devices
              * on (job, instance) group_left (zone, provisioner) dranet_node_info)
    - name: dranet.alerts
      rules:
        - alert: DranetHookFailures
          expr: |
            sum by (node, hook) (increase(dranet_hook_calls_total{status="failed"}[15m])) >= 3
            and
            sum by (node, hook) (rate(dranet_hook_calls_total{status="failed"}[15m]))
              / sum by (node, hook) (rate(dranet_hook_calls_total{status!="noop"}[15m])) > 0.1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Over 10% of {{ $labels.hook }} calls fail on {{ $labels.node }}."
            runbook: docs/runbook.md#dranethookfailures
        - alert: DranetHookNearDeadline
          expr: |
            histogram_quantile(0.9, sum by (node, hook, le) (rate(
              dranet_hook_duration_seconds_bucket{hook!~".*ResourceClaims",status!="noop"}[15m]))) > 1
            or
            histogram_quantile(0.9, sum by (node, hook, le) (rate(
              dranet_hook_duration_seconds_bucket{hook=~".*ResourceClaims",status!="noop"}[15m]))) > 30
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.hook }} is close to its deadline on {{ $labels.node }}."
            runbook: docs/runbook.md#dranethookneardeadline
        - alert: DranetHookDeadlineExceeded
          expr: |
            increase(dranet_hook_deadline_exceeded_total[15m]) > 0
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.hook }} ran past its deadline on {{ $labels.node }}."
            runbook: docs/runbook.md#dranethookdeadlineexceeded
        - alert: DranetPodStuck
          expr: |
            max by (node, namespace, pod, reason) (
              dranet_pod_problem_seconds{problem="waiting"}) > 300
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.pod }} on {{ $labels.node }} has waited over 5 minutes for its network: {{ $labels.reason }}."
            runbook: docs/runbook.md#dranetpodstuck
        - alert: DranetAttachMissed
          expr: |
            max by (node, namespace, pod, reason) (dranet_pod_problem_seconds{problem="unattached"})
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.pod }} on {{ $labels.node }} runs without its network device: {{ $labels.reason }}."
            runbook: docs/runbook.md#dranetattachmissed
        - alert: DranetAttachLate
          expr: |
            sum by (node) (increase(dranet_pod_attach_missed_total[15m])) > 0
            unless on (node) max_over_time(dranet_pod_problem_seconds{problem="unattached"}[20m])
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "A pod on {{ $labels.node }} started before it had its network device."
            runbook: docs/runbook.md#dranetattachlate
        - alert: DranetDriverDown
          expr: |
            min by (node) (dranet_driver_up) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "The driver on {{ $labels.node }} is down, so pods there cannot get their devices."
            runbook: docs/runbook.md#dranetdriverdown
        - alert: DranetDriverRestarting
          expr: |
            sum by (node) (increase(dranet_driver_starts_total[30m])) > 2.5
          labels: {severity: warning}
          annotations:
            summary: "The driver on {{ $labels.node }} keeps restarting."
            runbook: docs/runbook.md#dranetdriverrestarting
        - alert: DranetNothingPublished
          expr: |
            dranet_resource_slices == 0
            or
            (max without (feature) (sum without (enabled) (dranet_published_devices)) == 0
              unless max without (feature) (sum without (enabled) (dranet_allocated_devices)) > 0)
              and max without (feature) (sum without (enabled) (
                max_over_time(dranet_published_devices[6h]))) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "The driver publishes no devices on {{ $labels.node }}."
            runbook: docs/runbook.md#dranetnothingpublished
        - alert: DranetSidecarBlind
          expr: |
            up{job=~"dranet-sidecar.*"} == 0
            or dranet_sidecar_source_up == 0
            or dranet_sidecar_log_unrecognized == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "The sidecar on {{ $labels.node }} cannot see all that it should."
            runbook: docs/runbook.md#dranetsidecarblind
        - alert: DranetSidecarBehind
          expr: |
            dranet_sidecar_log_lag_bytes > 1e6
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The sidecar on {{ $labels.node }} is behind the driver's log."
            runbook: docs/runbook.md#dranetsidecarbehind
        - alert: DranetSidecarLosingEvents
          expr: |
            increase(dranet_sidecar_log_gaps_total[15m]) > 0
            or increase(dranet_sidecar_discarded_lines_total[15m]) > 10
          labels: {severity: info}
          annotations:
            summary: "The sidecar on {{ $labels.node }} could not count some events."
            runbook: docs/runbook.md#dranetsidecarlosingevents
        - alert: DranetSidecarMisconfigured
          expr: |
            dranet_sidecar_config_error == 1 or dranet_sidecar_checkpoint_error == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "The sidecar on {{ $labels.node }} cannot use its settings or its state folder."
            runbook: docs/runbook.md#dranetsidecarmisconfigured
    # The sidecar has already waited to see that a problem lasts. `keep_firing_for` carries an
    # alert over a rollout, when the sidecar is away.
    - name: dranet.devices
      rules:
        # A row for each pod that holds a device with a problem, or one with no pod.
        - record: device_pod:dranet_ailing_devices:info
          expr: |
            (
              group by (node, device, namespace, pod) (dranet_device_allocation_info)
                * on (node, device) group_left (rdma_device)
                topk by (node, device) (1, group by (node, device, rdma_device) (dranet_device_info))
              or on (node, device) group by (node, device, rdma_device) (dranet_device_info)
            ) and on (node, device) dranet_device_problem_seconds
        - alert: DranetDevicesMissing
          expr: |
            device_pod:dranet_ailing_devices:info * on (node, device) group_left ()
              max by (node, device) (dranet_device_problem_seconds{problem="missing"})
          keep_firing_for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.device }} on {{ $labels.node }} is missing{{ if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}."
            runbook: docs/runbook.md#dranetdevicesmissing
        - alert: DranetRdmaPortDown
          expr: |
            device_pod:dranet_ailing_devices:info{rdma_device!="<n/a>"} * on (node, device) group_left ()
              max by (node, device) (dranet_device_problem_seconds{problem="down"})
          keep_firing_for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.device }} on {{ $labels.node }} is down{{ if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}."
            runbook: docs/runbook.md#dranetrdmaportdown
        - alert: DranetLinkDown
          expr: |
            device_pod:dranet_ailing_devices:info{rdma_device="<n/a>"} * on (node, device) group_left ()
              max by (node, device) (dranet_device_problem_seconds{problem="down"})
          keep_firing_for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.device }} on {{ $labels.node }} is down{{ if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}."
            runbook: docs/runbook.md#dranetlinkdown
        - alert: DranetLinkSlow
          expr: |
            device_pod:dranet_ailing_devices:info * on (node, device) group_left ()
              max by (node, device) (dranet_device_problem_seconds{problem="slow"})
          keep_firing_for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.device }} on {{ $labels.node }} runs below its speed{{ if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}."
            runbook: docs/runbook.md#dranetlinkslow
        - alert: DranetPcieDegraded
          expr: |
            device_pod:dranet_ailing_devices:info * on (node, device) group_left ()
              max by (node, device) (dranet_device_problem_seconds{problem="pcie_degraded"})
          keep_firing_for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.device }} on {{ $labels.node }} has a narrow or slow PCIe link{{ if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}."
            runbook: docs/runbook.md#dranetpciedegraded
        - alert: DranetLinkFlapping
          expr: |
            device_pod:dranet_ailing_devices:info * on (node, device) group_left ()
              max by (node, device) (dranet_device_problem_seconds{problem="flapping"})
          keep_firing_for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.device }} on {{ $labels.node }} keeps going down{{ if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}."
            runbook: docs/runbook.md#dranetlinkflapping
        - alert: DranetRdmaPortErrors
          expr: |
            device_pod:dranet_ailing_devices:info{rdma_device!="<n/a>"} * on (node, device) group_left ()
              max by (node, device) (dranet_device_problem_seconds{problem="errors"})
          keep_firing_for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.device }} on {{ $labels.node }} has errors{{ if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}."
            runbook: docs/runbook.md#dranetrdmaporterrors
        - alert: DranetLinkErrors
          expr: |
            device_pod:dranet_ailing_devices:info{rdma_device="<n/a>"} * on (node, device) group_left ()
              max by (node, device) (dranet_device_problem_seconds{problem="errors"})
          keep_firing_for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.device }} on {{ $labels.node }} has errors{{ if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}."
            runbook: docs/runbook.md#dranetlinkerrors
