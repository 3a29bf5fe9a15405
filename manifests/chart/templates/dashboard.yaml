{{- if .Values.monitoring.dashboard }}
apiVersion: v1
kind: ConfigMap
{{ include "sidecar.metadata" (list . (print (include "sidecar.name" .) "-dashboard")) }}
    grafana_dashboard: "1"
data:
  dranet.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
