# A patch that takes away all that any variant adds, and nothing else.
spec:
  template:
    metadata:
      labels: {dranet-sidecar: null}
    spec:
      containers:
        - name: dranet
          volumeMounts:
            - {mountPath: /var/log/dranet, $patch: delete}
        - {name: sidecar, $patch: delete}
      volumes:
        - {name: sidecar-config, $patch: delete}
        - {name: sidecar-tls, $patch: delete}
        - {name: sidecar-state, $patch: delete}
        - {name: sidecar-host-state, $patch: delete}
        - {name: sidecar-pod-logs, $patch: delete}
        - {name: sidecar-events, $patch: delete}
        - {name: sidecar-netns, $patch: delete}
