apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: dranet-sidecar
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: dranet-sidecar
  endpoints:
    - port: metrics
      scheme: https
      interval: 30s
      # Keeps the `pod` and `node` labels of our info series from becoming `exported_*`.
      honorLabels: true
      authorization:
        credentials: {name: dranet-sidecar-scraper, key: token}
      tlsConfig:
        serverName: dranet-sidecar.kube-system.svc
        ca:
          secret: {name: dranet-sidecar-tls, key: ca.crt}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
