# What every variant adds to the driver's DaemonSet, whatever that is called.
#
# It has no probes: a sidecar that is unready or restarting would stall the driver's rollout.
# Its volumes are optional and have no size limit, which would get the whole pod evicted.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: any
spec:
  template:
    metadata:
      labels: {dranet-sidecar: node}  # the alerts' commands find the pod by this
    spec:
      containers:
        - name: dranet  # stays first, so that the kubelet pulls and starts it first
        - name: sidecar
          image: dranet-sidecar
          args:
            - run
            - --config=/etc/dranet-sidecar/config.yaml
            - --listen=[$(NODE_IP)]:9178
            - --state-dir=/var/lib/dranet-sidecar
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: HOST_STATE_DIR, value: /var/lib/dranet-sidecar-host}
          ports:
            - {name: sidecar-metrics, containerPort: 9178, protocol: TCP}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 192Mi}
          securityContext:
            runAsNonRoot: false
            runAsUser: 0  # the host's folder is root's; it has none of root's capabilities
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: sidecar-config, mountPath: /etc/dranet-sidecar, readOnly: true}
            - {name: sidecar-tls, mountPath: /etc/dranet-tls, readOnly: true}
            - {name: sidecar-state, mountPath: /var/lib/dranet-sidecar}
            - {name: sidecar-host-state, mountPath: /var/lib/dranet-sidecar-host}
      volumes:
        - name: sidecar-config
          configMap: {name: dranet-sidecar, optional: true}
        - name: sidecar-tls
          secret: {secretName: dranet-sidecar-tls, optional: true}
        - name: sidecar-state
          emptyDir: {}
        # What must outlive a rollout: which devices the node should have, and how fast.
        # With no `type`, the runtime makes the folder, and a failure cannot hold up the driver.
        - name: sidecar-host-state
          hostPath: {path: /var/lib/dranet-sidecar}
