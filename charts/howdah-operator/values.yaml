# The operator's image, and that of each cluster that names none. Changing it rolls those clusters.
image:
  repository: localhost/howdah
  # The chart's appVersion by default.
  tag: ""

# Secrets for pulling the operator's image. A cluster names its own in spec.imagePullSecrets.
imagePullSecrets: []

# One leads, and the others take over within 20 seconds if its node is lost. Clusters serve while none runs.
replicas: 1

crds:
  # Upgrading the chart upgrades them, and uninstalling it keeps them.
  install: true

resources:
  requests: {cpu: 20m, memory: 64Mi}

nodeSelector: {}
tolerations: []

# For the operator and all its clusters. The first two need the Prometheus Operator's CRDs, and the
# labels by which your Prometheus selects them, such as `release: kube-prometheus-stack`.
monitoring:
  podMonitor:
    enabled: false
    labels: {}
  rules:
    enabled: false
    labels: {}
    # The names of alerts to leave out.
    disabled: []
  # A ConfigMap, with the label that Grafana's sidecar looks for.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
