# Has DraNet log the kubelet's calls, which makes more outcomes exact. See docs/dranet.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: DaemonSet}
    patch: |
      - op: test
        path: /spec/template/spec/containers/0/name
        value: dranet
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --vmodule=nonblockinggrpcserver=6
