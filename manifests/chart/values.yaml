image:
  # Required: where you pushed the image, such as REGISTRY/dranet-sidecar.
  repository: ""
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# daemonset: run pods of our own. sidecar: make only the objects that a container in the driver's
# pod needs; the release must then be named dranet-sidecar, in the driver's namespace.
form: daemonset

# The chart looks for the driver's DaemonSet: one on the host's network with this container. What is
# empty here is taken from it. `helm template`, and so Argo CD, cannot look, and takes the defaults
# of DraNet's install.yaml.
driver:
  container: dranet
  namespace: ""
  serviceAccount: ""
  podLabels: {}

# The sidecar's settings, reloaded without a restart. docs/settings.md lists the keys.
settings: {}

# From here to followPods, the values are for our own pods, and do not reach a sidecar.
#
# The pods must run on no node without the driver. nodeSelector adds to the driver's. affinity and
# tolerations replace the driver's, unless they are empty.
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 192Mi}

# On the node. It may not be 9177 or 9178, which would keep the driver's pod off the node.
port: 9179
podLogsDir: /var/log/pods
netnsDir: /var/run/netns
# Empty: /var/lib/ and the name of the DaemonSet.
stateDir: ""

# What is read of a NIC while it is in a pod. none; links, which adds NET_ADMIN; or all, which adds
# SYS_ADMIN and netnsDir too. docs/devices.md says which problems need which.
followPods: none

# One more pod, which watches the whole cluster for claims that pods wait for.
pendingClaims: true

tls:
  # generated: by Helm, for 10 years, and kept on upgrades. cert-manager. Or secret: your own.
  source: generated
  # For `secret`: one with tls.crt, tls.key and ca.crt.
  secretName: ""
  # The name in the certificate. Empty: that of the Service, NAME.NAMESPACE.svc.
  serverName: ""
  # For `cert-manager`: an issuer that fills in ca.crt. Empty: a CA of our own.
  issuerRef: {}

monitoring:
  # operator: a ServiceMonitor and a PrometheusRule. gke: the same for GKE's managed Prometheus.
  # plain: a ConfigMap with a scrape config and a rules file. auto: the first that the cluster has.
  kind: auto
  # For the Operator's objects, such as {release: kube-prometheus-stack}. Empty: the labels that the
  # cluster's Prometheuses select by, if Helm can look.
  labels: {}
  # At most a minute, which the rules rely on.
  interval: 30s
  # Where GKE's collectors run.
  gkeNamespace: gmp-system
  rules: true
  # The address of your copy of docs/runbook.md. Each alert's runbook_url adds its own anchor.
  runbookUrl: ""
  # A ConfigMap that Grafana's dashboard sidecar finds.
  dashboard: true
