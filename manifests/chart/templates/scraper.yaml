{{- $name := print (include "sidecar.name" .) "-scraper" }}
# Every node sees the token that scrapes it, so that token may do nothing else.
apiVersion: v1
kind: ServiceAccount
{{ include "sidecar.metadata" (list . $name) }}
automountServiceAccountToken: false
---
{{ include "sidecar.access" (list . "-scraper" $name "- {nonResourceURLs: [/metrics], verbs: [get]}") }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
{{ include "sidecar.metadata" (list . $name) }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}
