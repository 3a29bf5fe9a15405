# A long-lived CA of our own, so that renewing the server's certificate changes nothing for Prometheus.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: dranet-sidecar-self-signed
  namespace: kube-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: dranet-sidecar-ca
  namespace: kube-system
spec:
  isCA: true
  commonName: dranet-sidecar-ca
  duration: 87600h
  secretName: dranet-sidecar-ca
  issuerRef: {kind: Issuer, name: dranet-sidecar-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: dranet-sidecar-ca
  namespace: kube-system
spec:
  ca: {secretName: dranet-sidecar-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: dranet-sidecar
  namespace: kube-system
spec:
  dnsNames: [dranet-sidecar.kube-system.svc]
  secretName: dranet-sidecar-tls
  issuerRef: {kind: Issuer, name: dranet-sidecar-ca}
