# Two habits carry every rule over a rollout, when the `pod` label changes and a node is at times
# scraped twice or not at all. Series are first reduced to their `node`. And a state is read over
# the last 2 minutes, so an alert neither ends nor starts afresh while a sidecar is away.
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
        - record: node:dranet_node:info
          expr: |
            topk by (node) (1, group by (node, zone, provisioner) (dranet_node_info))
        - record: zone_provisioner:dranet_pods:sum
          expr: |
            sum by (zone, provisioner, phase) (max by (node, phase) (dranet_pods)
              * on (node) group_left (zone, provisioner) node:dranet_node:info)
        - record: zone_provisioner:dranet_free_devices:sum
          expr: |
            sum by (zone, provisioner, feature, enabled) (max by (node, feature, enabled) (dranet_free_devices)
              * on (node) group_left (zone, provisioner) node:dranet_node:info)
    # These counters are the kernel's, so they run on from one sidecar to the next. Joining the
    # sidecars' series before taking the rate keeps it exact through a rollout.
    - name: dranet.traffic
      rules:
        - record: device_pod:dranet_holders:info
          expr: |
            group by (node, device, namespace, pod) (dranet_device_allocation_info)
        - record: device_port:dranet_rdma_ports:info
          expr: |
            topk by (node, rdma_device, port) (1,
              group by (node, rdma_device, port, device) (dranet_rdma_port_info{device!="<n/a>"}))
        - record: node_device:dranet_link_receive_bytes:rate5m
          expr: |
            rate(max by (node, device) (dranet_link_receive_bytes_total)[5m:])
        - record: node_device:dranet_link_transmit_bytes:rate5m
          expr: |
            rate(max by (node, device) (dranet_link_transmit_bytes_total)[5m:])
        - record: node_device:dranet_link_errors:rate5m
          expr: |
            rate(max by (node, device) (dranet_link_receive_errors_total)[5m:])
              + rate(max by (node, device) (dranet_link_transmit_errors_total)[5m:])
        # The busiest counter of pause frames, since several count the same frame.
        - record: node_device:dranet_link_pauses:rate5m
          expr: |
            max by (node, device) (rate(max by (node, device, counter) (dranet_link_events_total{
              counter=~".*(pause|xoff|pfc).*", counter!~".*(duration|time|1us|events).*"})[5m:]))
        - record: node_device:dranet_rdma_receive_bytes:rate5m
          expr: |
            sum by (node, device) (
              rate(max by (node, rdma_device, port) (dranet_rdma_port_receive_bytes_total)[5m:])
              * on (node, rdma_device, port) group_left (device) device_port:dranet_rdma_ports:info)
        - record: node_device:dranet_rdma_transmit_bytes:rate5m
          expr: |
            sum by (node, device) (
              rate(max by (node, rdma_device, port) (dranet_rdma_port_transmit_bytes_total)[5m:])
              * on (node, rdma_device, port) group_left (device) device_port:dranet_rdma_ports:info)
        # The counters are those that make a problem of the device. tests/reference.py lists them.
        - record: node_device:dranet_rdma_errors:rate5m
          expr: |
            sum by (node, device) (sum without (counter) (
              rate(max by (node, rdma_device, port, counter) (dranet_rdma_port_events_total{
                counter=~"CRC errors|InOptErrors|InProtoErrors|Nak Sequence Error|Nak Sequence Error Implied|RTO|RcDupRew|RcSeqNak|RcTimeOut|RdmaSeq|SeqNak|bad_resp_err|completer_retry_err|duplicate_request|excessive_buffer_overrun_errors|general_hw_error|impaired_remote_conn_events|implied_nak_seq_err|ip4InDiscards|ip4InTruncatedPkts|ip4OutNoRoutes|ip6InDiscards|ip6InTruncatedPkts|ip6OutNoRoutes|link_downed|link_error_recovery|local_ack_timeout_err|local_link_integrity_errors|max_retry_exceeded|oos_drop_count|out_of_seq_request|out_of_sequence|packet_seq_err|port_rcv_constraint_errors|port_rcv_errors|port_rcv_remote_physical_errors|port_xmit_constraint_errors|port_xmit_discards|rcvd_seq_err|req_rx_impl_nak_seq_err|req_rx_pkt_seq_err|req_transport_retries_exceeded|req_tx_retry_excd_err|requester_implicit_nak|requester_oos_nak|requester_readresp_psn_mismatch|requester_retries_exceeded|requester_timeout|res_rx_pci_err|res_tx_pci_err|resp_tx_pkt_seq_err|responder_dup_request|responder_oos|retry_exceeded_err|rq_num_dup|rq_num_oos|rxVlanErrors|rx_drops|rx_err_pkt|rx_icrc_encapsulated|rx_rdma_mtu_discard_pkts|rx_roce_discards|rx_roce_errors|send_err|seq_err_naks_rcvd|sq_num_oos|sq_num_to|sq_num_tree|symbol_error|tcpInProtoErrors|to_retransmits|tx_err_pkt|tx_rdma_ack_timeout|tx_roce_discards|tx_roce_errors|unrecoverable_err|unresponsive_remote_events"
              })[5m:]))
              * on (node, rdma_device, port) group_left (device) device_port:dranet_rdma_ports:info)
        - record: namespace_pod:dranet_link_receive_bytes:rate5m
          expr: |
            sum by (namespace, pod) (device_pod:dranet_holders:info
              * on (node, device) group_left () node_device:dranet_link_receive_bytes:rate5m)
        - record: namespace_pod:dranet_link_transmit_bytes:rate5m
          expr: |
            sum by (namespace, pod) (device_pod:dranet_holders:info
              * on (node, device) group_left () node_device:dranet_link_transmit_bytes:rate5m)
        - record: namespace_pod:dranet_link_errors:rate5m
          expr: |
            sum by (namespace, pod) (device_pod:dranet_holders:info
              * on (node, device) group_left () node_device:dranet_link_errors:rate5m)
        - record: namespace_pod:dranet_link_pauses:rate5m
          expr: |
            sum by (namespace, pod) (device_pod:dranet_holders:info
              * on (node, device) group_left () node_device:dranet_link_pauses:rate5m)
        - record: namespace_pod:dranet_rdma_receive_bytes:rate5m
          expr: |
            sum by (namespace, pod) (device_pod:dranet_holders:info
              * on (node, device) group_left () node_device:dranet_rdma_receive_bytes:rate5m)
        - record: namespace_pod:dranet_rdma_transmit_bytes:rate5m
          expr: |
            sum by (namespace, pod) (device_pod:dranet_holders:info
              * on (node, device) group_left () node_device:dranet_rdma_transmit_bytes:rate5m)
        - record: namespace_pod:dranet_rdma_errors:rate5m
          expr: |
            sum by (namespace, pod) (device_pod:dranet_holders:info
              * on (node, device) group_left () node_device:dranet_rdma_errors:rate5m)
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
            summary: >-
              Over 10% of {{ $labels.hook }} calls fail on {{ $labels.node }}
              {{- with printf "topk(1, sum by (reason) (increase(dranet_hook_errors_total{node=%q,hook=%q}[15m])) > 0)"
              $labels.node $labels.hook | query }}, most with {{ . | first | label "reason" }}{{ end }}.
            description: &report >-
              Next: kubectl logs --timestamps -c dranet
              $(kubectl get pods -A -l app=dranet --field-selector spec.nodeName={{ $labels.node }}
              -o jsonpath='{.items[0].metadata.name} -n {.items[0].metadata.namespace}')
              | dranet-sidecar report -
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
            summary: >-
              {{ $labels.hook }} is close to its deadline on {{ $labels.node }}: a tenth of the
              calls take about {{ $value | humanizeDuration }} or more.
            description: *report
            runbook: docs/runbook.md#dranethookneardeadline
        - alert: DranetHookDeadlineExceeded
          expr: |
            sum by (node, hook) (increase(dranet_hook_deadline_exceeded_total[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.hook }} ran past its deadline on {{ $labels.node }}, so its caller gave up on it.
            description: *report
            runbook: docs/runbook.md#dranethookdeadlineexceeded
        - alert: DranetPodStuck
          expr: |
            max by (node, namespace, pod, reason) (
              last_over_time(dranet_pod_problem_seconds{problem="waiting"}[2m])) > 300
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.namespace }}/{{ $labels.pod }} on {{ $labels.node }} has waited over 5
              minutes for its network: {{ $labels.reason }}.
            description: &describe-pod >-
              Next: kubectl describe pod -n {{ $labels.namespace }} {{ $labels.pod }}
            runbook: docs/runbook.md#dranetpodstuck
        - alert: DranetAttachMissed
          expr: |
            max by (node, namespace, pod, reason) (
              last_over_time(dranet_pod_problem_seconds{problem="unattached"}[2m]))
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ $labels.namespace }}/{{ $labels.pod }} on {{ $labels.node }} runs without its
              network device: {{ $labels.reason }}.
            description: *describe-pod
            runbook: docs/runbook.md#dranetattachmissed
        - alert: DranetAttachLate
          expr: |
            sum by (node) (increase(dranet_pod_attach_missed_total[15m])) > 0
            unless on (node) max_over_time(dranet_pod_problem_seconds{problem="unattached"}[20m])
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: >-
              A pod on {{ $labels.node }} started before it had its network device, as when the
              driver is too slow for the runtime.
            description: >-
              Next: kubectl get events -A --field-selector reason=NetworkDeviceNotAttached
            runbook: docs/runbook.md#dranetattachlate
        - alert: DranetDriverDown
          expr: |
            (min by (node) (dranet_driver_up) or max by (node) (max_over_time(dranet_driver_up[2m]))) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              The driver on {{ $labels.node }} does not serve the kubelet, so pods there cannot get
              their devices.
            description: &node-pods >-
              Next: kubectl get pods -A --field-selector spec.nodeName={{ $labels.node }}
            runbook: docs/runbook.md#dranetdriverdown
        - alert: DranetDriverRestarting
          expr: |
            sum by (node) (increase(dranet_driver_starts_total[30m])) > 2.5
          labels: {severity: warning}
          annotations:
            summary: >-
              The driver on {{ $labels.node }} keeps restarting: {{ $value | printf "%.0f" }} times
              in 30 minutes.
            description: *node-pods
            runbook: docs/runbook.md#dranetdriverrestarting
        - alert: DranetNothingPublished
          expr: |
            (
              max by (node) (max_over_time(dranet_resource_slices[2m])) == 0
              or
              max by (node) (max_over_time(dranet_published_devices[2m])) == 0
                unless max by (node) (max_over_time(dranet_allocated_devices[2m])) > 0
            ) and (
              max by (node) (max_over_time(dranet_expected_devices[2m])) > 0
              or
              max by (node) (max_over_time(dranet_published_devices[6h])) > 0
            )
          for: 8m
          labels: {severity: warning}
          annotations:
            summary: >-
              The driver publishes no devices on {{ $labels.node }}, which has had some.
            description: >-
              Next: kubectl get resourceslices --field-selector spec.nodeName={{ $labels.node }}
            runbook: docs/runbook.md#dranetnothingpublished
        - alert: DranetClaimsPending
          expr: |
            max by (device_class) (last_over_time(dranet_pending_claim_oldest_seconds[2m])) > 900
          for: 3m
          labels: {severity: warning}
          annotations:
            summary: >-
              A pod has waited {{ $value | humanizeDuration }} for a claim of the class
              {{ $labels.device_class }}: the scheduler finds no node that has all that it asks for.
            description: >-
              Next: kubectl get events -A --field-selector reason=FailedScheduling
            runbook: docs/runbook.md#dranetclaimspending
        # With kube-state-metrics, it is quiet while the nodes are scaled down to none.
        - alert: DranetSidecarsGone
          expr: |
            absent_over_time(up{job=~".*dranet-sidecar"}[2m])
            unless on () max(kube_daemonset_status_desired_number_scheduled{daemonset=~".*dranet.*"}) == 0
          for: 8m
          labels: {severity: warning}
          annotations:
            summary: >-
              Prometheus has no node's sidecar among its targets, so no other alert of theirs can fire.
            description: >-
              Next: kubectl get pods -A -o wide -l dranet-sidecar=node
            runbook: docs/runbook.md#dranetsidecarsgone
        - alert: DranetSidecarBlind
          expr: |
            max by (node, job, source) (max_over_time(dranet_sidecar_source_up[2m])) == 0
            or label_replace(
              max by (node, job) (max_over_time(up{job=~".*dranet-sidecar.*"}[2m])) == 0,
              "source", "scrape", "", "")
            or label_replace(
              min by (node, job) (min_over_time(dranet_sidecar_log_unrecognized[2m])) == 1,
              "source", "wording", "", "")
          for: 8m
          labels: {severity: warning}
          annotations:
            summary: >-
              The {{ if match "-cluster$" $labels.job }}cluster's {{ end }}sidecar on {{ $labels.node }}
              {{ if eq $labels.source "scrape" }}cannot be scraped
              {{- else if eq $labels.source "wording" }}does not understand the driver's log
              {{- else }}cannot read its source {{ $labels.source }}{{ end }}.
            description: &sidecar-log >-
              Next: kubectl logs -c sidecar $(kubectl get pods -A
              -l dranet-sidecar={{ if match "-cluster$" $labels.job }}cluster{{ else }}node{{ end }}
              --field-selector spec.nodeName={{ $labels.node }}
              -o jsonpath='{.items[0].metadata.name} -n {.items[0].metadata.namespace}')
            runbook: docs/runbook.md#dranetsidecarblind
        - alert: DranetSidecarBehind
          expr: |
            min by (node) (min_over_time(dranet_sidecar_log_lag_bytes[2m])) > 1e6
          for: 3m
          labels: {severity: warning}
          annotations:
            summary: >-
              The sidecar on {{ $labels.node }} is {{ $value | humanize }}B behind the driver's log.
            description: *sidecar-log
            runbook: docs/runbook.md#dranetsidecarbehind
        - alert: DranetSidecarLosingEvents
          expr: |
            sum by (node, reason) (increase(dranet_sidecar_log_gaps_total[15m])) > 0
            or sum by (node, reason) (increase(dranet_sidecar_discarded_lines_total[15m])) > 10
          labels: {severity: info}
          annotations:
            summary: >-
              The sidecar on {{ $labels.node }} could not count some events: {{ $labels.reason }}.
            description: *sidecar-log
            runbook: docs/runbook.md#dranetsidecarlosingevents
        - alert: DranetSidecarMisconfigured
          expr: |
            label_replace(
              min by (node, job) (min_over_time(dranet_sidecar_config_error[2m])) == 1,
              "reason", "settings", "", "")
            or label_replace(
              min by (node, job) (min_over_time(dranet_sidecar_checkpoint_error[2m])) == 1,
              "reason", "state", "", "")
          for: 8m
          labels: {severity: warning}
          annotations:
            summary: >-
              The sidecar on {{ $labels.node }}
              {{ if eq $labels.reason "state" }}cannot save its state{{ else }}refuses its settings{{ end }}.
            description: *sidecar-log
            runbook: docs/runbook.md#dranetsidecarmisconfigured
    # The sidecar has already waited to see that a problem lasts.
    - name: dranet.devices
      rules:
        # A row for each pod that holds a device with a problem, or one with no pod. While a node's
        # pods cannot be listed, its last rows stay.
        - record: device_pod:dranet_ailing_devices:info
          expr: |
            (
              group by (node, device, namespace, pod) (dranet_device_allocation_info)
                * on (node, device) group_left (rdma_device)
                topk by (node, device) (1, group by (node, device, rdma_device) (dranet_device_info))
              or (device_pod:dranet_ailing_devices:info unless on (node) dranet_pods)
              or on (node, device) group by (node, device, rdma_device) (dranet_device_info)
            ) and on (node, device) dranet_device_problem_seconds
        - alert: DranetDevicesMissing
          expr: |
            last_over_time(device_pod:dranet_ailing_devices:info[2m])
              * on (node, device) group_left () max by (node, device) (
                last_over_time(dranet_device_problem_seconds{problem="missing"}[2m]))
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.device }} on {{ $labels.node }} is missing
              {{- if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}.
            description: &device-log >-
              Next: kubectl logs -c sidecar
              $(kubectl get pods -A -l dranet-sidecar=node --field-selector spec.nodeName={{ $labels.node }}
              -o jsonpath='{.items[0].metadata.name} -n {.items[0].metadata.namespace}')
              | grep -F 'device {{ $labels.device }} '
            runbook: docs/runbook.md#dranetdevicesmissing
        - alert: DranetRdmaPortDown
          expr: |
            last_over_time(device_pod:dranet_ailing_devices:info{rdma_device!="<n/a>"}[2m])
              * on (node, device) group_left () max by (node, device) (
                last_over_time(dranet_device_problem_seconds{problem="down"}[2m]))
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.device }} on {{ $labels.node }} is down
              {{- if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}.
            description: *device-log
            runbook: docs/runbook.md#dranetrdmaportdown
        - alert: DranetLinkDown
          expr: |
            last_over_time(device_pod:dranet_ailing_devices:info{rdma_device="<n/a>"}[2m])
              * on (node, device) group_left () max by (node, device) (
                last_over_time(dranet_device_problem_seconds{problem="down"}[2m]))
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.device }} on {{ $labels.node }} is down
              {{- if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}.
            description: *device-log
            runbook: docs/runbook.md#dranetlinkdown
        - alert: DranetLinkSlow
          expr: |
            last_over_time(device_pod:dranet_ailing_devices:info[2m])
              * on (node, device) group_left () max by (node, device) (
                last_over_time(dranet_device_problem_seconds{problem="slow"}[2m]))
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.device }} on {{ $labels.node }} runs below its speed
              {{- if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}.
            description: *device-log
            runbook: docs/runbook.md#dranetlinkslow
        - alert: DranetPcieDegraded
          expr: |
            last_over_time(device_pod:dranet_ailing_devices:info[2m])
              * on (node, device) group_left () max by (node, device) (
                last_over_time(dranet_device_problem_seconds{problem="pcie_degraded"}[2m]))
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.device }} on {{ $labels.node }} has a narrow or slow PCIe link
              {{- if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}.
            description: *device-log
            runbook: docs/runbook.md#dranetpciedegraded
        - alert: DranetLinkFlapping
          expr: |
            last_over_time(device_pod:dranet_ailing_devices:info[2m])
              * on (node, device) group_left () max by (node, device) (
                last_over_time(dranet_device_problem_seconds{problem="flapping"}[2m]))
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.device }} on {{ $labels.node }} keeps going down
              {{- if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}.
            description: *device-log
            runbook: docs/runbook.md#dranetlinkflapping
        - alert: DranetRdmaPortErrors
          expr: |
            last_over_time(device_pod:dranet_ailing_devices:info{rdma_device!="<n/a>"}[2m])
              * on (node, device) group_left () max by (node, device) (
                last_over_time(dranet_device_problem_seconds{problem="errors"}[2m]))
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.device }} on {{ $labels.node }} has errors
              {{- if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}.
            description: *device-log
            runbook: docs/runbook.md#dranetrdmaporterrors
        - alert: DranetLinkErrors
          expr: |
            last_over_time(device_pod:dranet_ailing_devices:info{rdma_device="<n/a>"}[2m])
              * on (node, device) group_left () max by (node, device) (
                last_over_time(dranet_device_problem_seconds{problem="errors"}[2m]))
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.device }} on {{ $labels.node }} has errors
              {{- if $labels.pod }}, and {{ $labels.namespace }}/{{ $labels.pod }} holds it{{ end }}.
            description: *device-log
            runbook: docs/runbook.md#dranetlinkerrors
