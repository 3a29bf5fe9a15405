# Follow links into pods. Kubernetes grants an added capability only to user 0.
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
                  runAsNonRoot: false
                  runAsUser: 0
                  capabilities: {add: [NET_ADMIN]}
