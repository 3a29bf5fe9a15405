apiVersion: v1
kind: ServiceAccount
metadata:
  name: dranet-sidecar-cluster
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dranet-sidecar-cluster
rules:
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dranet-sidecar-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dranet-sidecar-cluster}
subjects:
  - {kind: ServiceAccount, name: dranet-sidecar-cluster, namespace: kube-system}
---
apiVersion: v1
kind: Service
metadata:
  name: dranet-sidecar-cluster
  namespace: kube-system
  labels:
    app.kubernetes.io/name: dranet-sidecar
spec:
  clusterIP: None
  selector:
    app: dranet-sidecar-cluster
  ports:
    - {name: metrics, port: 9178, targetPort: sidecar-metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dranet-sidecar-cluster
  namespace: kube-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app: dranet-sidecar-cluster
  template:
    metadata:
      labels:
        app: dranet-sidecar-cluster
        dranet-sidecar: cluster  # the alerts' commands find the pod by this
    spec:
      serviceAccountName: dranet-sidecar-cluster
      containers:
        - name: sidecar
          image: dranet-sidecar
          args: [run, --cluster, "--listen=:9178", --config=/etc/dranet-sidecar/config.yaml]
          ports:
            - {name: sidecar-metrics, containerPort: 9178}
          livenessProbe:
            httpGet: {path: /healthz, port: sidecar-metrics, scheme: HTTPS}
            periodSeconds: 30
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
            - {name: sidecar-config, mountPath: /etc/dranet-sidecar, readOnly: true}
            - {name: sidecar-tls, mountPath: /etc/dranet-tls, readOnly: true}
      volumes:
        - name: sidecar-config
          configMap: {name: dranet-sidecar}
        - name: sidecar-tls
          secret: {secretName: dranet-sidecar-tls}
