# The sidecar's own objects. None of them is the driver's, so they are safe to delete.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - config.yaml
  - rbac.yaml
  - driver-account.yaml
  - scraper.yaml
  - service.yaml
  - servicemonitor.yaml
  - ../chart/files
labels:
  - pairs: {app.kubernetes.io/name: dranet-sidecar}
