# Every node sees the token that scrapes it, so that token may do nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dranet-sidecar-scraper
  namespace: kube-system
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: dranet-sidecar-scraper
  namespace: kube-system
  annotations:
    kubernetes.io/service-account.name: dranet-sidecar-scraper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dranet-sidecar-scraper
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dranet-sidecar-scraper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dranet-sidecar-scraper}
subjects:
  - {kind: ServiceAccount, name: dranet-sidecar-scraper, namespace: kube-system}
