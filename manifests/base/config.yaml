apiVersion: v1
kind: ConfigMap
metadata:
  name: dranet-sidecar
  namespace: kube-system
data:
  # Reloaded without a restart. docs/settings.md lists the keys.
  config.yaml: |
    driver: dra.net
    profiles:
      one-rdma:
        attributes: {rdma: true}
      two-rdma-one-numa:
        count: 2
        attributes: {rdma: true}
        match: numaNode
