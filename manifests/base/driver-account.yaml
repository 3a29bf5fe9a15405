# Never applied. kustomize's `namespace:` moves a subject only if it knows the account, and this
# stands in for the driver's. Its own group keeps it from clashing with the real one.
apiVersion: stand-in.dranet-sidecar/v1
kind: ServiceAccount
metadata:
  name: dranet
  namespace: kube-system
  annotations: {config.kubernetes.io/local-config: "true"}
