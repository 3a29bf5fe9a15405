{{- if eq (include "sidecar.monitoring" .) "gke" }}
{{- $name := include "sidecar.name" . }}
{{- $secret := include "sidecar.tlsSecret" . }}
{{- range $job, $pods := include "sidecar.jobs" . | fromYaml }}
# A PodMonitoring would force its own namespace on every series, in place of the tenant's.
apiVersion: monitoring.googleapis.com/v1
kind: ClusterPodMonitoring
metadata:
  name: {{ $job }}
  labels:
    {{- include "sidecar.labels" $ | nindent 4 }}
spec:
  selector:
    matchLabels: {{ toJson $pods }}
  targetLabels:
    metadata: [node]
  endpoints:
    - port: sidecar-metrics
      scheme: https
      interval: {{ $.Values.monitoring.interval }}
      authorization:
        credentials:
          secret: {namespace: {{ quote $.Release.Namespace }}, name: {{ $name }}-scraper, key: token}
      tls:
        serverName: {{ include "sidecar.serverName" $ | quote }}
        ca:
          secret: {namespace: {{ quote $.Release.Namespace }}, name: {{ $secret }}, key: ca.crt}
      metricRelabeling:
        # dranet_node_info has a `node` of its own, equal to the target's.
        - {action: labeldrop, regex: exported_node}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "sidecar.metadata" (list . (print $name "-collector")) }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-scraper, {{ $secret }}]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "sidecar.metadata" (list . (print $name "-collector")) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-collector}
subjects:
  - {kind: ServiceAccount, name: collector, namespace: {{ quote .Values.monitoring.gkeNamespace }}}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.googleapis.com/v1
kind: ClusterRules
metadata:
  name: {{ $name }}
  labels:
    {{- include "sidecar.labels" . | nindent 4 }}
spec:
  {{- include "sidecar.ruleGroups" . | nindent 2 }}
{{- end }}
{{- end }}
