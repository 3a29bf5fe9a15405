# The sidecar's own objects. None of them is the driver's, so they are safe to delete.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - config.yaml
  - rbac.yaml
  - scraper.yaml
  - service.yaml
  - servicemonitor.yaml
  - rules.yaml
configMapGenerator:
  - name: dranet-sidecar-dashboard
    namespace: kube-system
    files: [dranet.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
labels:
  - pairs: {app.kubernetes.io/name: dranet-sidecar}
