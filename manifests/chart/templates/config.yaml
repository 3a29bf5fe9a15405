{{- $name := include "sidecar.name" . }}
{{- $settings := deepCopy .Values.settings }}
{{- if eq .Values.form "sidecar" }}
  {{- if or (ne $name "dranet-sidecar") (ne (include "sidecar.tlsSecret" .) "dranet-sidecar-tls") }}
    {{- fail "the container in the driver's pod mounts dranet-sidecar and dranet-sidecar-tls: name the release dranet-sidecar, and any Secret of your own dranet-sidecar-tls" }}
  {{- end }}
{{- else if not (hasKey $settings "events") }}
  {{- $namespace := (include "sidecar.driver" . | fromYaml).namespace }}
  {{- $_ := set $settings "events" (printf "/var/log/pods/%s_*/%s/*.log" $namespace .Values.driver.container) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "sidecar.metadata" (list . $name) }}
data:
  config.yaml: |
    {{- toYaml $settings | nindent 4 }}
