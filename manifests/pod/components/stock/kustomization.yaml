# For an unmodified DraNet: read its container log, and no other pod's.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components: [../container, ../../../image]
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
                env:
                  - name: POD_NAMESPACE
                    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
                  - name: POD_NAME
                    valueFrom: {fieldRef: {fieldPath: metadata.name}}
                  - name: POD_UID
                    valueFrom: {fieldRef: {fieldPath: metadata.uid}}
                volumeMounts:
                  - name: sidecar-pod-logs
                    mountPath: /var/log/pod
                    subPathExpr: $(POD_NAMESPACE)_$(POD_NAME)_$(POD_UID)
                    readOnly: true
            volumes:
              - name: sidecar-pod-logs
                hostPath: {path: /var/log/pods}
  - target: {kind: DaemonSet}
    patch: |
      - op: add
        path: /spec/template/spec/containers/1/args/-
        value: --events=/var/log/pod/dranet/*.log
