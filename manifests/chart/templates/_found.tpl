{{/* What the chart looks up in the cluster. Under `helm template`, each look-up finds nothing. */}}

{{/*
The driver, from the values, else from its DaemonSet, else as in DraNet's install.yaml. Only a
DaemonSet on the host's network counts: a tenant could give a container the driver's name.
*/}}
{{- define "sidecar.driver" -}}
{{- $wanted := .Values.driver -}}
{{- $namespace := $wanted.namespace -}}
{{- if eq .Values.form "sidecar" }}{{ $namespace = .Release.Namespace }}{{ end -}}
{{- $found := list -}}
{{- $namespaces := list -}}
{{- range $daemonSet := (lookup "apps/v1" "DaemonSet" "" "").items -}}
  {{- $pod := $daemonSet.spec.template.spec -}}
  {{- range $pod.containers -}}
    {{- if and $pod.hostNetwork (eq .name $wanted.container) -}}
      {{- $namespaces = append $namespaces $daemonSet.metadata.namespace | uniq -}}
      {{- if has $namespace (list "" $daemonSet.metadata.namespace) -}}
        {{- $found = append $found $daemonSet -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if and (not $namespace) (gt (len $namespaces) 1) -}}
  {{- fail (printf "the namespaces %s each have a driver: set driver.namespace" (join ", " $namespaces)) -}}
{{- else if and $namespaces (not $found) -}}
  {{- $cure := eq .Values.form "sidecar" | ternary "form=sidecar must be installed beside it" "mend driver.namespace" -}}
  {{- fail (printf "the driver is in %s, not in %s: %s" (join ", " $namespaces) $namespace $cure) -}}
{{- end -}}
{{- $spec := dict -}}
{{- if eq (len $found) 1 }}{{ $spec = (first $found).spec }}{{ end -}}
{{- $pod := dig "template" "spec" dict $spec -}}
{{- $hasSidecar := false -}}
{{- range $pod.containers }}{{ $hasSidecar = or $hasSidecar (eq .name "sidecar") }}{{ end -}}
count: {{ len $found }}
hasSidecar: {{ $hasSidecar }}
namespace: {{ $namespace | default (first $namespaces) | default "kube-system" | quote }}
serviceAccount: {{ $wanted.serviceAccount | default $pod.serviceAccountName | default "dranet" | quote }}
podLabels: {{ $wanted.podLabels | default (dig "selector" "matchLabels" (dict "app" "dranet") $spec) | toJson }}
nodeSelector: {{ $pod.nodeSelector | default dict | toJson }}
affinity: {{ pick ($pod.affinity | default dict) "nodeAffinity" | toJson }}
{{- if $spec }}
tolerations: {{ $pod.tolerations | default list | toJson }}
{{- else }}
tolerations: [{operator: Exists, effect: NoSchedule}]
{{- end }}
{{- end }}

{{- define "sidecar.monitoring" -}}
{{- if ne .Values.monitoring.kind "auto" -}}
{{ .Values.monitoring.kind }}
{{- else if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor" -}}
operator
{{- else if .Capabilities.APIVersions.Has "monitoring.googleapis.com/v1/ClusterPodMonitoring" -}}
gke
{{- else -}}
plain
{{- end -}}
{{- end }}

{{/* Takes the root and a selector's field in a Prometheus. Gives all the labels of our object. */}}
{{- define "sidecar.operatorLabels" -}}
{{- $root := first . -}}
{{- $field := last . -}}
{{- $labels := deepCopy $root.Values.monitoring.labels -}}
{{- if and (not $labels) ($root.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/Prometheus") -}}
  {{- range (lookup "monitoring.coreos.com/v1" "Prometheus" "" "").items -}}
    {{- $labels = merge $labels (dig $field "matchLabels" dict .spec) -}}
  {{- end -}}
{{- end -}}
{{ merge $labels (include "sidecar.labels" $root | fromYaml) | toYaml }}
{{- end }}
