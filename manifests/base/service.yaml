apiVersion: v1
kind: Service
metadata:
  name: dranet-sidecar
  namespace: kube-system
spec:
  clusterIP: None
  # A node whose driver is not ready is the one that most needs scraping.
  publishNotReadyAddresses: true
  selector:
    app: dranet
  ports:
    - {name: metrics, port: 9178, targetPort: sidecar-metrics}
