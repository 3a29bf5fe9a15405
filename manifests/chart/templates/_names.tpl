{{/* It ends in dranet-sidecar, as does the `job` label that the rules select. */}}
{{- define "sidecar.name" -}}
{{- if hasSuffix "dranet-sidecar" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name | trunc 37 | trimSuffix "-" }}-dranet-sidecar
{{- end -}}
{{- end }}

{{/* For objects that have no namespace, so that two releases of one name do not clash. */}}
{{- define "sidecar.clusterName" -}}
{{ .Release.Namespace }}-{{ include "sidecar.name" . }}
{{- end }}

{{- define "sidecar.selector" -}}
app.kubernetes.io/name: dranet-sidecar
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sidecar.labels" -}}
{{ include "sidecar.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root and a name. Labels may be added below it. */}}
{{- define "sidecar.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ last . }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "sidecar.labels" $root | nindent 4 }}
{{- end }}

{{- define "sidecar.nodePods" -}}
{{- if eq .Values.form "sidecar" -}}
{{ (include "sidecar.driver" . | fromYaml).podLabels | toYaml }}
{{- else -}}
{{ include "sidecar.selector" . }}
app.kubernetes.io/component: node
{{- end -}}
{{- end }}

{{- define "sidecar.clusterPods" -}}
{{ include "sidecar.selector" . }}
app.kubernetes.io/component: cluster
{{- end }}

{{/* The pods' labels, by the name of their job. */}}
{{- define "sidecar.jobs" -}}
{{ include "sidecar.name" . }}:
  {{- include "sidecar.nodePods" . | nindent 2 }}
{{- if .Values.pendingClaims }}
{{ include "sidecar.name" . }}-cluster:
  {{- include "sidecar.clusterPods" . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "sidecar.tlsSecret" -}}
{{- if eq .Values.tls.source "secret" -}}
{{ required "tls.source is secret, so set tls.secretName" .Values.tls.secretName }}
{{- else if .Values.tls.secretName -}}
{{ fail "tls.secretName is set, so set tls.source to secret" }}
{{- else -}}
{{ include "sidecar.name" . }}-tls
{{- end -}}
{{- end }}

{{- define "sidecar.serverName" -}}
{{ .Values.tls.serverName | default (printf "%s.%s.svc" (include "sidecar.name" .) .Release.Namespace) }}
{{- end }}

{{- define "sidecar.image" -}}
{{- $repository := required "set image.repository to where you pushed the image: see docs/deploy.md" .Values.image.repository -}}
{{- if regexMatch "[:@][^/]*$" $repository -}}
{{ fail "image.repository ends in a tag or digest: give that as image.tag" }}
{{- end -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
image: {{ print $repository ":" (kindIs "string" $tag | ternary $tag (int64 $tag)) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Kubernetes restarts the pod only if a source hangs beyond retrying. */}}
{{- define "sidecar.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: sidecar-metrics, scheme: HTTPS}
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: sidecar-metrics, scheme: HTTPS}
  periodSeconds: 30
  timeoutSeconds: 10
{{- end }}
