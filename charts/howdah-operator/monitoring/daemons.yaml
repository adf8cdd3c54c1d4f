# The spec of the PodMonitor for the daemons of every cluster. The alerts and the dashboard depend on
# the labels `howdah_cluster` and `daemon`, and on `namespace` and `pod`, which every PodMonitor adds.
namespaceSelector:
  any: true
selector:
  matchLabels:
    app.kubernetes.io/managed-by: howdah-operator
  matchExpressions:
    - key: app.kubernetes.io/component
      operator: In
      values: [namenode, resourcemanager, worker, compute]
podMetricsEndpoints:
  - port: http
    relabelings: &labels
      - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_howdah_dev_cluster], targetLabel: howdah_cluster}
      - {action: replace, sourceLabels: [__meta_kubernetes_pod_container_name], targetLabel: daemon}
  - port: datanode-http
    relabelings: *labels
  - port: nodemgr-http
    relabelings: *labels
