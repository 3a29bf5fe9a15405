{{- $name := include "sidecar.name" . }}
{{- $driver := include "sidecar.driver" . | fromYaml }}
{{- if eq .Values.form "sidecar" }}
{{ include "sidecar.access" (list . "" $driver.serviceAccount (include "sidecar.nodeRules" .)) }}
{{- else }}
apiVersion: v1
kind: ServiceAccount
{{ include "sidecar.metadata" (list . $name) }}
---
{{ include "sidecar.access" (list . "" $name (include "sidecar.nodeRules" .)) }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "sidecar.metadata" (list . $name) }}
spec:
  selector:
    matchLabels:
      {{- include "sidecar.nodePods" . | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- include "sidecar.nodePods" . | nindent 8 }}
        dranet-sidecar: node  # the alerts' commands find the pod by this
    spec:
      serviceAccountName: {{ $name }}
      hostNetwork: true  # for the links, and the driver's socket
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ merge dict .Values.nodeSelector $driver.nodeSelector | toJson }}
      affinity: {{ .Values.affinity | default $driver.affinity | toJson }}
      tolerations: {{ .Values.tolerations | default $driver.tolerations | toJson }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      containers:
        - name: sidecar
          {{- include "sidecar.image" . | nindent 10 }}
          args:
            - run
            - --config=/etc/dranet-sidecar/config.yaml
            - --listen=[$(NODE_IP)]:{{ .Values.port }}
            - --state-dir=/var/lib/dranet-sidecar
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: sidecar-metrics, containerPort: {{ .Values.port }}, protocol: TCP}
          {{- include "sidecar.probes" . | nindent 10 }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsUser: 0  # the logs and the host's folder are root's
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
              {{- if eq .Values.followPods "links" }}
              add: [NET_ADMIN]
              {{- else if eq .Values.followPods "all" }}
              add: [NET_ADMIN, SYS_ADMIN]
              {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/dranet-sidecar, readOnly: true}
            - {name: tls, mountPath: /etc/dranet-tls, readOnly: true}
            - {name: state, mountPath: /var/lib/dranet-sidecar}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            {{- if eq .Values.followPods "all" }}
            - {name: netns, mountPath: /var/run/netns, mountPropagation: HostToContainer, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        - name: tls
          secret: {secretName: {{ include "sidecar.tlsSecret" . }}}
        - name: state
          hostPath:
            path: {{ .Values.stateDir | default (print "/var/lib/" $name) | quote }}
            type: DirectoryOrCreate
        # All of it, since the driver's folder gets a new name with each of its pods.
        - name: pod-logs
          hostPath: {path: {{ quote .Values.podLogsDir }}, type: Directory}
        {{- if eq .Values.followPods "all" }}
        - name: netns
          hostPath: {path: {{ quote .Values.netnsDir }}, type: DirectoryOrCreate}
        {{- end }}
{{- end }}
