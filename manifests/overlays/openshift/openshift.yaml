apiVersion: v1
kind: ConfigMap
metadata:
  name: dranet-sidecar-service-ca
  namespace: kube-system
  annotations:
    service.beta.openshift.io/inject-cabundle: "true"
---
# The platform's Prometheus finds its targets with these rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: dranet-sidecar-discovery
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [services, endpoints, pods]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: dranet-sidecar-discovery
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dranet-sidecar-discovery}
subjects:
  - {kind: ServiceAccount, name: prometheus-k8s, namespace: openshift-monitoring}
