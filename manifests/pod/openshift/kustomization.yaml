# CRI-O's logs have an SELinux label of their own and, before conmon 2.1.13, mode 0600.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../stock]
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
                  seLinuxOptions: {type: spc_t}
