# For a driver that writes JSON events to /var/log/dranet/events.jsonl.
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
                volumeMounts:
                  - {name: sidecar-events, mountPath: /var/log/dranet}
              - name: sidecar
                volumeMounts:
                  - {name: sidecar-events, mountPath: /var/log/dranet, readOnly: true}
            volumes:
              - name: sidecar-events
                emptyDir: {}
