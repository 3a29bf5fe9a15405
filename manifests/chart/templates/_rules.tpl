{{/* The groups of files/rules.yaml, with this cluster's driver in the commands, and runbook_url. */}}
{{- define "sidecar.ruleGroups" -}}
{{- $selector := list -}}
{{- range $key, $value := (include "sidecar.driver" . | fromYaml).podLabels -}}
  {{- $selector = append $selector (printf "%s=%s" $key $value) -}}
{{- end -}}
{{- $container := printf "-c %s " .Values.driver.container -}}
{{- $labels := printf "-l %s " (join "," $selector) -}}
{{- $spec := (.Files.Get "files/rules.yaml" | fromYaml).spec -}}
{{- range $spec.groups -}}
  {{- range $rule := .rules -}}
    {{- with $rule.annotations -}}
      {{- $_ := set . "description" (.description | replace "-c dranet " $container | replace "-l app=dranet " $labels) -}}
      {{- if $.Values.monitoring.runbookUrl -}}
        {{- $_ := set . "runbook_url" (printf "%s#%s" $.Values.monitoring.runbookUrl (lower $rule.alert)) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{ toYaml $spec }}
{{- end }}
