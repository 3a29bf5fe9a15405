{{/* Takes the root, a suffix for the name, an account's name, and the role's rules as text. */}}
{{- define "sidecar.access" -}}
{{- $root := index . 0 -}}
{{- $name := print (include "sidecar.clusterName" $root) (index . 1) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "sidecar.labels" $root | nindent 4 }}
rules:
  {{- index . 3 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "sidecar.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ index . 2 | quote }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}

{{- define "sidecar.reviewRules" -}}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{- define "sidecar.nodeRules" -}}
{{- $writesEvents := dig "pod_events" true .Values.settings -}}
- {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [get]}
- {apiGroups: [""], resources: [events], verbs: [list{{ if $writesEvents }}, create{{ end }}]}
{{ include "sidecar.reviewRules" . }}
{{- end }}

{{- define "sidecar.clusterRules" -}}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
{{ include "sidecar.reviewRules" . }}
{{- end }}
