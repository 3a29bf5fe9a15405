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
        - alert: DranetDevicesMissing
          expr: |
            dranet_devices_missing > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "A free device is not on the host on {{ $labels.node }}."
            runbook: docs/runbook.md#dranetdevicesmissing
        - alert: DranetRdmaPortDown
          expr: |
            dranet_rdma_port_up == 0 and max_over_time(dranet_rdma_port_up[24h]) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Port {{ $labels.port }} of {{ $labels.rdma_device }} went down on {{ $labels.node }}."
            runbook: docs/runbook.md#dranetrdmaportdown
        - alert: DranetRdmaPortErrors
          # The counters that sidecar/kernel/vendors calls faults, and a few retransmit and workload
          # counters. A list, since many others rise on a healthy node. A test keeps it complete.
          expr: "sum without (counter) (rate(dranet_rdma_port_events_total{counter=~\"\
            bad_resp_err|completer_retry_err|CRC errors|duplicate_request|\
            excessive_buffer_overrun_errors|general_hw_error|impaired_remote_conn_events|\
            implied_nak_seq_err|InOptErrors|InProtoErrors|ip4InDiscards|ip4InTruncatedPkts|\
            ip4OutNoRoutes|ip6InDiscards|ip6InTruncatedPkts|ip6OutNoRoutes|link_downed|\
            link_error_recovery|local_ack_timeout_err|local_link_integrity_errors|\
            max_retry_exceeded|Nak Sequence Error|Nak Sequence Error Implied|oos_drop_count|\
            out_of_buffer|out_of_seq_request|out_of_sequence|packet_seq_err|\
            port_rcv_constraint_errors|port_rcv_errors|port_rcv_remote_physical_errors|\
            port_xmit_constraint_errors|port_xmit_discards|RcDupRew|RcSeqNak|RcTimeOut|\
            rcvd_rnr_err|rcvd_seq_err|rdma_read_wr_err|RdmaSeq|req_cqe_error|\
            req_rx_impl_nak_seq_err|req_rx_pkt_seq_err|req_transport_retries_exceeded|\
            req_tx_retry_excd_err|requester_implicit_nak|requester_oos_nak|\
            requester_readresp_psn_mismatch|requester_retries_exceeded|requester_timeout|\
            res_rx_pci_err|res_tx_pci_err|resp_cqe_error|resp_tx_pkt_seq_err|\
            responder_dup_request|responder_oos|retry_exceeded_err|retry_rnr_exceeded_err|\
            rnr_nak_retry_err|rnr_naks_rcvd|roce_adp_retrans|rq_num_dup|rq_num_oos|RTO|rx_drops|\
            rx_err_pkt|rx_icrc_encapsulated|rx_out_of_buffer|rx_rdma_mtu_discard_pkts|\
            rx_roce_discards|rx_roce_errors|rxVlanErrors|send_err|send_rnr_err|seq_err_naks_rcvd|\
            SeqNak|sq_num_oos|sq_num_to|sq_num_tree|symbol_error|tcpInProtoErrors|tcpRetransSegs|\
            to_retransmits|tx_err_pkt|tx_rdma_ack_timeout|tx_roce_discards|tx_roce_errors|\
            unrecoverable_err|unresponsive_remote_events\
            \"}[5m])) > 1"
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Port {{ $labels.port }} of {{ $labels.rdma_device }} has errors on {{ $labels.node }}."
            runbook: docs/runbook.md#dranetrdmaporterrors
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
