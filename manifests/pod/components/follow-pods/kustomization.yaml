# Follow links into pods.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata:
        name: dranet
        namespace: kube-system
      spec:
        template:
          spec:
            containers:
              - name: dranet
              - name: sidecar
                securityContext:
                  capabilities: {add: [NET_ADMIN]}
