# As follow-pods, and also enter pods: for ethtool, and for RDMA in its exclusive mode.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components: [../follow-pods]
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
                  capabilities: {add: [NET_ADMIN, SYS_ADMIN]}
                volumeMounts:
                  - name: sidecar-netns
                    mountPath: /var/run/netns
                    mountPropagation: HostToContainer
                    readOnly: true
            volumes:
              - name: sidecar-netns
                hostPath: {path: /var/run/netns}
