{{- $name := include "sidecar.name" . }}
{{- $secret := include "sidecar.tlsSecret" . }}
{{- $serverName := include "sidecar.serverName" . }}
{{- if eq .Values.tls.source "generated" }}
  {{- $old := lookup "v1" "Secret" .Release.Namespace $secret }}
  {{- $data := $old.data }}
  {{- if ne (dig "metadata" "annotations" "dranet-sidecar/server-name" "" $old) $serverName }}
    {{- $authority := genCA (print $name "-ca") 3650 }}
    {{- $issued := genSignedCert $name nil (list $serverName) 3650 $authority }}
    {{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) }}
  {{- end }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
{{ include "sidecar.metadata" (list . $secret) }}
  annotations:
    dranet-sidecar/server-name: {{ quote $serverName }}
data: {{ toJson $data }}
{{- else if eq .Values.tls.source "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "sidecar.metadata" (list . $name) }}
spec:
  dnsNames: [{{ quote $serverName }}]
  secretName: {{ $secret }}
  issuerRef: {{ .Values.tls.issuerRef | default (dict "kind" "Issuer" "name" (print $name "-ca")) | toJson }}
{{- if not .Values.tls.issuerRef }}
---
# A long-lived CA of our own, so that renewing the server's certificate changes nothing for Prometheus.
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "sidecar.metadata" (list . (print $name "-self-signed")) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "sidecar.metadata" (list . (print $name "-ca")) }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  duration: 87600h
  secretName: {{ $name }}-ca
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "sidecar.metadata" (list . (print $name "-ca")) }}
spec:
  ca: {secretName: {{ $name }}-ca}
{{- end }}
{{- end }}
