apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, openshift.yaml]
components: [../../components/cluster]
patches:
  - target: {kind: Service, name: dranet-sidecar}
    patch: |
      - op: add
        path: /metadata/annotations
        value: {service.beta.openshift.io/serving-cert-secret-name: dranet-sidecar-tls}
  - target: {kind: ServiceMonitor}
    patch: |
      - op: replace
        path: /spec/endpoints/0/tlsConfig/ca
        value:
          configMap: {name: dranet-sidecar-service-ca, key: service-ca.crt}
