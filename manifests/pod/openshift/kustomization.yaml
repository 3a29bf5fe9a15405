# CRI-O's logs, and the host's folders, have SELinux labels of their own.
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
                  seLinuxOptions: {type: spc_t}
