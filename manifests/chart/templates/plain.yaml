{{- if eq (include "sidecar.monitoring" .) "plain" }}
apiVersion: v1
kind: ConfigMap
{{ include "sidecar.metadata" (list . (print (include "sidecar.name" .) "-prometheus")) }}
data:
  scrape.yaml: |
    # `token` and `ca.crt` are files beside this one.
    scrape_configs:
      {{- range $job, $pods := include "sidecar.jobs" . | fromYaml }}
      {{- $selector := list }}
      {{- range $key, $value := $pods }}{{ $selector = append $selector (printf "%s=%s" $key $value) }}{{ end }}
      - job_name: {{ $job }}
        scheme: https
        scrape_interval: {{ $.Values.monitoring.interval }}
        honor_labels: true
        authorization: {credentials_file: token}
        tls_config: {ca_file: ca.crt, server_name: {{ include "sidecar.serverName" $ | quote }}}
        kubernetes_sd_configs:
          - role: pod
            namespaces: {names: [{{ quote $.Release.Namespace }}]}
            selectors: [{role: pod, label: {{ join "," $selector | quote }}}]
        relabel_configs:
          - {action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: sidecar-metrics}
          - {action: drop, source_labels: [__meta_kubernetes_pod_phase], regex: Succeeded|Failed}
          - {source_labels: [__meta_kubernetes_pod_node_name], target_label: node}
      {{- end }}
  {{- if .Values.monitoring.rules }}
  rules.yaml: |
    {{- include "sidecar.ruleGroups" . | nindent 4 }}
  {{- end }}
{{- end }}
