# Points the sidecar's own objects at the driver's DaemonSet, whatever that is called.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
replacements:
  - source: {kind: DaemonSet, fieldPath: spec.template.spec.serviceAccountName}
    targets:
      - select: {kind: ClusterRoleBinding, name: dranet-sidecar}
        fieldPaths: [subjects.0.name]
  - source: {kind: DaemonSet, fieldPath: metadata.namespace}
    targets:
      - select: {kind: ClusterRoleBinding, name: dranet-sidecar}
        fieldPaths: [subjects.0.namespace]
  - source: {kind: DaemonSet, fieldPath: spec.selector.matchLabels}
    targets:
      - select: {kind: Service, name: dranet-sidecar}
        fieldPaths: [spec.selector]
