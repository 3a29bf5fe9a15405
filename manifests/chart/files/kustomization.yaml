# The rules and the dashboard exist once. A chart cannot reach outside its folder, so they are
# here, and kustomize takes them through this file.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [rules.yaml]
configMapGenerator:
  - name: dranet-sidecar-dashboard
    namespace: kube-system
    files: [dranet.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
