# These values are the spec of a HadoopCluster that is named after the release.
# What is left out takes its default: see `kubectl explain hadoopcluster.spec`.

# image: registry.example.com/howdah:0.1.0
# imagePullSecrets: [{name: registry}]
# rackLabel: topology.kubernetes.io/zone

# Settings by their Hadoop names, such as `dfs.blocksize: 256m`.
settings: {}

# Nobody gets in without a token. The administrator's is in the Secret RELEASE-user-howdah.
security:
  authentication: token
  encryption: false
  # users:
  #   - {name: ada, groups: [analysts]}
  #   - {name: etl, serviceAccounts: [airflow]}
  # kerberos: {principal: howdah/lake@EXAMPLE.COM, secretName: lake-keytab}
  # networkPolicy: {clients: [{namespaceSelector: {matchLabels: {team: data}}}]}

nameNodes:
  storage:
    size: 10Gi

dataNodes:
  replicas: 3
  # autoscaling: {minReplicas: 3, maxReplicas: 12, targetDiskPercent: 70}
  storage:
    size: 10Gi
  compute:
    memory: 4Gi
    vcores: 4

resourceManager: {}

# yarn:
#   scheduler: fair
#   queues: [{path: default}, {path: etl, guaranteePercent: 60}]

# external: {serviceType: NodePort}

# backup: {schedule: "@hourly", claimName: backups, keep: 48}
# backup: {schedule: "@hourly", s3: {url: "s3a://backups", secretName: backup-keys}}
# restore: {claimName: backups}
