# Alerts for every cluster that the PodMonitor finds, and for the operator. This is a plain Prometheus
# rule file, so it also serves without the Prometheus Operator. docs/monitoring.md says what to do about each.
groups:
  - name: howdah-daemons
    rules:
      - alert: HowdahDaemonDown
        expr: up{howdah_cluster!=""} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.daemon }} in {{ $labels.namespace }}/{{ $labels.pod }} does not answer Prometheus.
      - alert: HowdahDaemonNotReady
        # A standby ResourceManager is never ready.
        expr: howdah_ready{daemon!="resourcemanager"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.daemon }} in {{ $labels.namespace }}/{{ $labels.pod }} runs, but has not joined its cluster.
      - alert: HowdahDaemonRestarting
        expr: changes(process_start_time_seconds{howdah_cluster!=""}[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.daemon }} in {{ $labels.namespace }}/{{ $labels.pod }} has restarted {{ $value }} times in 30 minutes.
      - alert: HowdahFileDescriptorsLow
        expr: process_open_fds{howdah_cluster!=""} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.daemon }} in {{ $labels.namespace }}/{{ $labels.pod }} uses {{ $value | humanizePercentage }} of its file descriptors.

  - name: howdah-namenodes
    rules:
      - alert: HowdahNoActiveNameNode
        expr: |
          count by (namespace, howdah_cluster) (up{howdah_cluster!=""})
            unless on (namespace, howdah_cluster) howdah_namenode_active == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.howdah_cluster }} has no active NameNode, so HDFS does not serve."
      - alert: HowdahVoterDown
        expr: |
          max by (namespace, howdah_cluster) (
            (howdah_namenode_voters - howdah_namenode_answering_voters) and howdah_namenode_active == 1
          ) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A NameNode or the witness of {{ $labels.namespace }}/{{ $labels.howdah_cluster }} does not answer. The loss of another would stop HDFS.
      - alert: HowdahNameNodeFlapping
        expr: sum by (namespace, howdah_cluster) (increase(howdah_namenode_takeovers_total[15m])) > 4
        labels: {severity: warning}
        annotations:
          summary: The active NameNode of {{ $labels.namespace }}/{{ $labels.howdah_cluster }} keeps changing.
      - alert: HowdahSafeMode
        expr: max by (namespace, howdah_cluster) (howdah_namenode_safe_mode and howdah_namenode_active == 1) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.howdah_cluster }} is in safe mode, and refuses all changes."
      - alert: HowdahNamespaceRolledBack
        expr: max by (namespace, howdah_cluster) (howdah_namenode_rolled_back) == 1
        labels: {severity: critical}
        annotations:
          summary: The DataNodes of {{ $labels.namespace }}/{{ $labels.howdah_cluster }} have seen a later namespace than its NameNodes hold.
      - alert: HowdahNameNodeDiskFull
        expr: howdah_namenode_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The metadata disk of {{ $labels.namespace }}/{{ $labels.pod }} is full.
      - alert: HowdahCommitsSlow
        expr: |
          sum by (namespace, howdah_cluster) (rate(howdah_namenode_commit_seconds_sum[5m]))
            / sum by (namespace, howdah_cluster) (rate(howdah_namenode_commit_seconds_count[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A change to the namespace of {{ $labels.namespace }}/{{ $labels.howdah_cluster }} takes {{ $value | humanizeDuration }} on average.

  # Only the active NameNode's word counts. Without its pod in the labels, an alert outlasts a failover.
  - name: howdah-storage
    rules:
      - alert: HowdahBlocksMissing
        expr: max by (namespace, howdah_cluster) (howdah_namenode_missing_blocks and howdah_namenode_active == 1) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} blocks of {{ $labels.namespace }}/{{ $labels.howdah_cluster }} have no good replica, and cannot be read."
      - alert: HowdahBlocksAtRisk
        expr: max by (namespace, howdah_cluster) (howdah_namenode_blocks_at_risk and howdah_namenode_active == 1) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} blocks of {{ $labels.namespace }}/{{ $labels.howdah_cluster }} are left on one node or one rack."
      - alert: HowdahRepairBehind
        expr: max by (namespace, howdah_cluster) (howdah_namenode_replicable_blocks and howdah_namenode_active == 1) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} blocks of {{ $labels.namespace }}/{{ $labels.howdah_cluster }} are still short of replicas."
      - alert: HowdahDataNodesDown
        expr: max by (namespace, howdah_cluster) (howdah_namenode_down_datanodes and howdah_namenode_active == 1) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} DataNodes of {{ $labels.namespace }}/{{ $labels.howdah_cluster }} do not answer the NameNode."
      - alert: HowdahStorageLow
        expr: |
          min by (namespace, howdah_cluster) (
            howdah_namenode_remaining_bytes / howdah_namenode_capacity_bytes and howdah_namenode_active == 1
          ) < 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.howdah_cluster }} has {{ $value | humanizePercentage }} of its space left."
      - alert: HowdahStorageFull
        expr: |
          min by (namespace, howdah_cluster) (
            howdah_namenode_remaining_bytes / howdah_namenode_capacity_bytes and howdah_namenode_active == 1
          ) < 0.05
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.howdah_cluster }} has {{ $value | humanizePercentage }} of its space left, and writes will soon fail."
      - alert: HowdahVolumeFailed
        expr: howdah_datanode_failed_volumes > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} volumes of {{ $labels.namespace }}/{{ $labels.pod }} are out of service."
      - alert: HowdahReplicasCorrupted
        expr: increase(howdah_datanode_failed_replicas_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has found corrupt replicas on its disks in the last hour."
      - alert: HowdahDataNodeSlow
        expr: rate(howdah_datanode_sync_seconds_sum[5m]) / rate(howdah_datanode_sync_seconds_count[5m]) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A sync takes {{ $value | humanizeDuration }} on average in {{ $labels.namespace }}/{{ $labels.pod }}, which slows every write through it.

  - name: howdah-yarn
    rules:
      - alert: HowdahNoActiveResourceManager
        expr: |
          count by (namespace, howdah_cluster) (up{howdah_cluster!=""})
            unless on (namespace, howdah_cluster) howdah_resourcemanager_active == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.howdah_cluster }} has no active ResourceManager, so no job can start."
      - alert: HowdahNodeManagerUnhealthy
        expr: howdah_nodemanager_healthy == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} takes no new containers."
      - alert: HowdahApplicationsStuck
        expr: |
          max by (namespace, howdah_cluster) (howdah_resourcemanager_applications{state="ACCEPTED"}) > 0
            and max by (namespace, howdah_cluster) (howdah_resourcemanager_containers) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} applications wait in {{ $labels.namespace }}/{{ $labels.howdah_cluster }}, and nothing runs."

  - name: howdah-operator
    rules:
      - alert: HowdahNoOperator
        expr: absent(howdah_operator_leading == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No Howdah operator leads. Clusters serve, but nothing scales, rolls out or starts a HadoopJob.
      - alert: HowdahOperatorFailing
        expr: max by (kind) (howdah_operator_failing_resources) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator keeps failing on {{ $value }} resources of the kind {{ $labels.kind }}.
      - alert: HowdahClusterNotReady
        expr: max(howdah_operator_unready_resources{kind="HadoopCluster"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} HadoopClusters have not been Ready for an hour."
