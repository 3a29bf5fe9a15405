apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dranet-sidecar
rules:
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  # It reads a waiting pod's, and adds one to a pod that started without its device.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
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
  name: dranet-sidecar
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dranet-sidecar}
subjects:
  # A pod has one account, and this pod's is the driver's.
  - {kind: ServiceAccount, name: dranet, namespace: kube-system}
