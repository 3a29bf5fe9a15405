# Renders a patch for `kubectl patch`. List any further components here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [patch]
