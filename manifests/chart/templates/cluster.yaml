{{- if .Values.pendingClaims }}
{{- $name := print (include "sidecar.name" .) "-cluster" }}
apiVersion: v1
kind: ServiceAccount
{{ include "sidecar.metadata" (list . $name) }}
---
{{ include "sidecar.access" (list . "-cluster" $name (include "sidecar.clusterRules" .)) }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "sidecar.metadata" (list . $name) }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "sidecar.clusterPods" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "sidecar.clusterPods" . | nindent 8 }}
        dranet-sidecar: cluster  # the alerts' commands find the pod by this
    spec:
      serviceAccountName: {{ $name }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      containers:
        - name: sidecar
          {{- include "sidecar.image" . | nindent 10 }}
          args: [run, --cluster, "--listen=:9178", --config=/etc/dranet-sidecar/config.yaml]
          ports:
            - {name: sidecar-metrics, containerPort: 9178, protocol: TCP}
          {{- include "sidecar.probes" . | nindent 10 }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/dranet-sidecar, readOnly: true}
            - {name: tls, mountPath: /etc/dranet-tls, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ include "sidecar.name" . }}}
        - name: tls
          secret: {secretName: {{ include "sidecar.tlsSecret" . }}}
{{- end }}
