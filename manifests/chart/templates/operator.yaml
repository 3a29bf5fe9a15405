{{- if eq (include "sidecar.monitoring" .) "operator" }}
{{- $name := include "sidecar.name" . }}
{{- range $job, $pods := include "sidecar.jobs" . | fromYaml }}
apiVersion: v1
kind: Service
{{ include "sidecar.metadata" (list $ $job) }}
spec:
  clusterIP: None
  # A pod that is not ready is the one that most needs scraping.
  publishNotReadyAddresses: true
  selector: {{ toJson $pods }}
  ports:
    - {name: metrics, port: 9178, targetPort: sidecar-metrics}
---
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "sidecar.operatorLabels" (list . "serviceMonitorSelector") | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "sidecar.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      scheme: https
      interval: {{ .Values.monitoring.interval }}
      # Keeps the `namespace`, `pod` and `node` labels of our series from becoming `exported_*`.
      honorLabels: true
      authorization:
        credentials: {name: {{ $name }}-scraper, key: token}
      tlsConfig:
        serverName: {{ include "sidecar.serverName" . | quote }}
        ca:
          secret: {name: {{ include "sidecar.tlsSecret" . }}, key: ca.crt}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "sidecar.operatorLabels" (list . "ruleSelector") | nindent 4 }}
spec:
  {{- include "sidecar.ruleGroups" . | nindent 2 }}
{{- end }}
{{- end }}
