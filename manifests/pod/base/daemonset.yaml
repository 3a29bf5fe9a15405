# The driver's DaemonSet with nothing in it, so that what the components add is a patch.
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
