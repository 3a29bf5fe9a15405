# CRI-O's logs, and the host's folders, have SELinux labels of their own.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components: [../stock]
patches:
  - target: {kind: DaemonSet}
    patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: any}
      spec:
        template:
          spec:
            containers:
              - name: dranet
              - name: sidecar
                securityContext:
                  seLinuxOptions: {type: spc_t}
