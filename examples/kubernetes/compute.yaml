# Workers that only run tasks. There are none until containers wait, and none again five minutes after the last job.
apiVersion: howdah.dev/v1alpha1
kind: DataNodePool
metadata:
  name: burst
spec:
  cluster: lake
  role: Compute
  replicas: 0
  autoscaling: {maxReplicas: 10}
