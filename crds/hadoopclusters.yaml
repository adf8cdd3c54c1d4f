# Generated from operator/src/resources by `howdah operator crds DIR`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: hadoopclusters.howdah.dev
spec:
  group: howdah.dev
  names:
    categories:
    - howdah
    kind: HadoopCluster
    plural: hadoopclusters
    shortNames:
    - hc
    singular: hadoopcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.activeNameNode
      name: Active
      type: string
    - jsonPath: .status.dataNodes
      name: DataNodes
      type: string
    - jsonPath: .status.used
      name: Used
      type: string
    - jsonPath: .status.capacity
      name: Capacity
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpToDate")].status
      name: Up-to-date
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HDFS, YARN and MapReduce. A name alone gives a highly available cluster.
        properties:
          spec:
            default:
              dataNodes:
                compute:
                  drainSeconds: 300
                  memory: 4Gi
                  scratch: 20Gi
                  vcores: 4
                replicas: 3
                role: StorageAndCompute
                storage:
                  size: 10Gi
              gateway:
                serviceType: ClusterIP
              nameNodes:
                storage:
                  size: 10Gi
              rackLabel: topology.kubernetes.io/zone
              resourceManager: {}
              security:
                authentication: token
                encryption: false
                lifetimeSeconds: 7776000
                networkPolicy:
                  enabled: true
              yarn: {}
            properties:
              backup:
                description: Saves the namespace on a schedule. A backup has names and attributes, and no file contents.
                nullable: true
                properties:
                  claimName:
                    description: A PersistentVolumeClaim of yours in this namespace. Backups go in a folder named after the cluster.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  keep:
                    default: 14
                    description: How many backups of this namespace to keep.
                    format: int32
                    maximum: 10000.0
                    minimum: 1.0
                    type: integer
                  s3:
                    description: An S3-compatible store, in place of a claim.
                    nullable: true
                    properties:
                      endpoint:
                        description: For a store other than Amazon's, such as `https://s3.example.com`. The bucket is then named in the path.
                        maxLength: 512
                        minLength: 1
                        nullable: true
                        type: string
                      region:
                        description: The bucket's region, unless it is `us-east-1`.
                        maxLength: 64
                        minLength: 1
                        nullable: true
                        type: string
                      secretName:
                        description: A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and perhaps `AWS_SESSION_TOKEN`.
                        maxLength: 253
                        minLength: 1
                        type: string
                      url:
                        description: '`s3a://BUCKET` or `s3a://BUCKET/FOLDER`. Backups go in a folder below it, named after the cluster.'
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: write s3a://BUCKET/FOLDER
                          rule: self.matches('^s3a?://[A-Za-z0-9][-A-Za-z0-9._]*(/|$)')
                    required:
                    - secretName
                    - url
                    type: object
                  schedule:
                    description: 'When to save, in UTC, as in a CronJob: `0 3 * * *` or `@hourly`.'
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: write five cron fields, such as '0 3 * * *', or one of @hourly, @daily, @weekly, @monthly and @yearly
                      rule: self.matches('^(@(yearly|monthly|weekly|daily|hourly)|[-0-9*/,]+( +[-0-9A-Za-z*?/,]+){4})$')
                required:
                - schedule
                type: object
                x-kubernetes-validations:
                - message: give either claimName or s3
                  rule: has(self.claimName) != has(self.s3)
              dataNodes:
                default:
                  compute:
                    drainSeconds: 300
                    memory: 4Gi
                    scratch: 20Gi
                    vcores: 4
                  replicas: 3
                  role: StorageAndCompute
                  storage:
                    size: 10Gi
                description: The cluster's first DataNodePool.
                properties:
                  affinity:
                    description: As in a pod. The operator adds its own preference for keeping pods apart.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  autoscaling:
                    description: Lets the operator set the pool's replicas from the use of its disks, or in a Compute pool from the containers that wait.
                    nullable: true
                    properties:
                      lookAheadSeconds:
                        default: 600
                        description: The pool makes room for as much again as it gained in this time. 0 counts only what is stored.
                        format: int32
                        maximum: 86400.0
                        minimum: 0.0
                        type: integer
                      maxReplicas:
                        description: The most workers.
                        format: int32
                        maximum: 1000.0
                        minimum: 1.0
                        type: integer
                      minReplicas:
                        description: 'The fewest workers: by default 3, or 0 in a Compute pool.'
                        format: int32
                        maximum: 1000.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      scaleDownDelaySeconds:
                        description: 'How long fewer workers must have been enough before the pool shrinks: by default 1800, or 300 in a Compute pool.'
                        format: int32
                        maximum: 604800.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      targetDiskPercent:
                        default: 70
                        description: The pool grows to keep its disks less full than this.
                        format: int32
                        maximum: 85.0
                        minimum: 10.0
                        type: integer
                    required:
                    - maxReplicas
                    type: object
                    x-kubernetes-validations:
                    - message: raise maxReplicas to minReplicas, or lower minReplicas
                      rule: '!has(self.minReplicas) || self.minReplicas <= self.maxReplicas'
                  compute:
                    default:
                      drainSeconds: 300
                      memory: 4Gi
                      scratch: 20Gi
                      vcores: 4
                    description: What each worker's NodeManager offers to jobs.
                    properties:
                      drainSeconds:
                        default: 300
                        description: How long a worker's jobs get to finish before a rollout, or the drain of its DataNode, stops it.
                        format: int32
                        maximum: 604800.0
                        minimum: 0.0
                        type: integer
                      image:
                        description: The image of the NodeManager's container, in place of the cluster's, such as one with Java.
                        maxLength: 512
                        minLength: 1
                        nullable: true
                        type: string
                      memory:
                        default: 4Gi
                        description: The memory that a worker's tasks share.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: write a whole number of up to six digits and one of the units Mi, Gi, Ti, M, G and T, such as 100Gi
                          rule: self.matches('^[1-9][0-9]{0,5}[MGT]i?$')
                      resources:
                        description: |-
                          Requests and limits of the NodeManager's container, in which tasks run.
                          By default it requests little, and is limited to `memory` plus 512Mi.
                        nullable: true
                        properties:
                          limits:
                            additionalProperties:
                              description: An amount such as 2, 500m or 4Gi.
                              pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              description: An amount such as 2, 500m or 4Gi.
                              pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      scratch:
                        default: 20Gi
                        description: The room on the node's disk that a worker's tasks share, for their files and logs.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: write a whole number of up to six digits and one of the units Mi, Gi, Ti, M, G and T, such as 100Gi
                          rule: self.matches('^[1-9][0-9]{0,5}[MGT]i?$')
                      vcores:
                        default: 4
                        description: The virtual cores that a worker's tasks share.
                        format: int32
                        maximum: 4096.0
                        minimum: 1.0
                        type: integer
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: Labels that a node must have to run these pods.
                    type: object
                  replicas:
                    default: 3
                    description: How many workers to run. One is removed only after it has been drained of blocks and tasks.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: set replicas between 0 and 1000, and add another DataNodePool for more
                      rule: self >= 0 && self <= 1000
                  resources:
                    description: Requests and limits of the daemon's container, in place of the small default requests.
                    nullable: true
                    properties:
                      limits:
                        additionalProperties:
                          description: An amount such as 2, 500m or 4Gi.
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          description: An amount such as 2, 500m or 4Gi.
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  role:
                    default: StorageAndCompute
                    description: StorageAndCompute, Storage for DataNodes alone, or Compute for NodeManagers alone, which have no claims.
                    enum:
                    - StorageAndCompute
                    - Storage
                    - Compute
                    type: string
                    x-kubernetes-validations:
                    - message: 'a pool cannot gain or lose its volumes: restore the old role, and add another DataNodePool'
                      rule: (self == 'Compute') == (oldSelf == 'Compute')
                  storage:
                    default:
                      size: 10Gi
                    description: Each pod's volume. Its claim outlives the resource.
                    properties:
                      size:
                        default: 10Gi
                        description: The size of each claim. Raising it grows the claims that exist, and it cannot be lowered.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: write a whole number of up to six digits and one of the units Mi, Gi, Ti, M, G and T, such as 100Gi
                          rule: self.matches('^[1-9][0-9]{0,5}[MGT]i?$')
                      storageClassName:
                        description: The claims' StorageClass, in place of the default one. It cannot change.
                        maxLength: 253
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: 'a volume cannot shrink: restore the old size, and move to smaller disks by adding another DataNodePool'
                      rule: '!isQuantity(self.size) || !quantity(self.size).isLessThan(quantity(oldSelf.size))'
                    - message: 'storageClassName cannot change: restore the old value, and move to another class by adding another DataNodePool'
                      rule: 'has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName)'
                  tolerations:
                    description: Taints that these pods tolerate.
                    items:
                      description: As in a pod.
                      properties:
                        effect:
                          description: Every effect, if it is left out.
                          nullable: true
                          type: string
                        key:
                          description: Every key, if it is left out.
                          nullable: true
                          type: string
                        operator:
                          description: Equal, the default, or Exists.
                          nullable: true
                          type: string
                        tolerationSeconds:
                          format: int64
                          nullable: true
                          type: integer
                        value:
                          nullable: true
                          type: string
                      type: object
                    type: array
                  volumes:
                    description: More volumes, which every container of these pods mounts.
                    items:
                      properties:
                        mountPath:
                          description: Where it appears.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: give an absolute path other than /tmp, outside /data, /scratch, /job, /backups, /etc/howdah and the /etc/howdah-* folders, which Howdah uses
                            rule: self.matches('^/[^/]') && !self.matches('^/(data|scratch|job|backups|etc/howdah(-addresses|-keys|-kerberos|-user)?)(/|$)|^/tmp/?$')
                        source:
                          description: 'A pod''s volume without its name, such as `configMap: {name: scripts}`.'
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - mountPath
                      - source
                      type: object
                    maxItems: 32
                    type: array
                type: object
                x-kubernetes-validations:
                - message: 'only a pool whose role is Compute scales to zero: raise minReplicas'
                  rule: self.role == 'Compute' || !has(self.autoscaling) || !has(self.autoscaling.minReplicas) || self.autoscaling.minReplicas >= 1
                - message: raise maxReplicas to 3, or set a lower minReplicas
                  rule: self.role == 'Compute' || !has(self.autoscaling) || has(self.autoscaling.minReplicas) || self.autoscaling.maxReplicas >= 3
              external:
                description: Lets Hadoop clients outside Kubernetes reach the NameNodes, the ResourceManagers and each DataNode.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: For each Service, such as the one that keeps a cloud's load balancer on a private network.
                    type: object
                  serviceType:
                    description: NodePort or LoadBalancer. Their HTTP ports take only TLS, unless authentication is simple.
                    enum:
                    - NodePort
                    - LoadBalancer
                    type: string
                required:
                - serviceType
                type: object
              gateway:
                default:
                  serviceType: ClusterIP
                description: The Service of the WebHDFS gateway, by which clients outside Kubernetes reach the files.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: For the Service, such as the one that keeps a cloud's load balancer on a private network.
                    type: object
                  serviceType:
                    default: ClusterIP
                    description: ClusterIP, NodePort or LoadBalancer. The last two have only the HTTPS port, unless authentication is simple.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              image:
                description: The image of every pod, in place of the operator's own.
                maxLength: 512
                minLength: 1
                nullable: true
                type: string
              imagePullSecrets:
                description: Secrets for pulling the image.
                items:
                  description: A Secret in the same namespace.
                  properties:
                    name:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              nameNodes:
                default:
                  storage:
                    size: 10Gi
                description: The cluster's NameNodePair.
                properties:
                  affinity:
                    description: As in a pod. The operator adds its own preference for keeping pods apart.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: Labels that a node must have to run these pods.
                    type: object
                  resources:
                    description: Requests and limits of the daemon's container, in place of the small default requests.
                    nullable: true
                    properties:
                      limits:
                        additionalProperties:
                          description: An amount such as 2, 500m or 4Gi.
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          description: An amount such as 2, 500m or 4Gi.
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  storage:
                    default:
                      size: 10Gi
                    description: Each pod's volume. Its claim outlives the resource.
                    properties:
                      size:
                        default: 10Gi
                        description: The size of each claim. Raising it grows the claims that exist, and it cannot be lowered.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: write a whole number of up to six digits and one of the units Mi, Gi, Ti, M, G and T, such as 100Gi
                          rule: self.matches('^[1-9][0-9]{0,5}[MGT]i?$')
                      storageClassName:
                        description: The claims' StorageClass, in place of the default one. It cannot change.
                        maxLength: 253
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: 'a volume cannot shrink: restore the old size, and move to smaller disks by adding another DataNodePool'
                      rule: '!isQuantity(self.size) || !quantity(self.size).isLessThan(quantity(oldSelf.size))'
                    - message: 'storageClassName cannot change: restore the old value, and move to another class by adding another DataNodePool'
                      rule: 'has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName)'
                  tolerations:
                    description: Taints that these pods tolerate.
                    items:
                      description: As in a pod.
                      properties:
                        effect:
                          description: Every effect, if it is left out.
                          nullable: true
                          type: string
                        key:
                          description: Every key, if it is left out.
                          nullable: true
                          type: string
                        operator:
                          description: Equal, the default, or Exists.
                          nullable: true
                          type: string
                        tolerationSeconds:
                          format: int64
                          nullable: true
                          type: integer
                        value:
                          nullable: true
                          type: string
                      type: object
                    type: array
                  volumes:
                    description: More volumes, which every container of these pods mounts.
                    items:
                      properties:
                        mountPath:
                          description: Where it appears.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: give an absolute path other than /tmp, outside /data, /scratch, /job, /backups, /etc/howdah and the /etc/howdah-* folders, which Howdah uses
                            rule: self.matches('^/[^/]') && !self.matches('^/(data|scratch|job|backups|etc/howdah(-addresses|-keys|-kerberos|-user)?)(/|$)|^/tmp/?$')
                        source:
                          description: 'A pod''s volume without its name, such as `configMap: {name: scripts}`.'
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - mountPath
                      - source
                      type: object
                    maxItems: 32
                    type: array
                type: object
              rackLabel:
                default: topology.kubernetes.io/zone
                description: The node label whose value is the node's rack. Where no node has it, there is one rack.
                maxLength: 317
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'rackLabel cannot change, because volumes stay on their racks: restore the old value'
                  rule: self == oldSelf
              resourceManager:
                default: {}
                description: The pods of the two ResourceManagers.
                properties:
                  affinity:
                    description: As in a pod. The operator adds its own preference for keeping pods apart.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: Labels that a node must have to run these pods.
                    type: object
                  resources:
                    description: Requests and limits of the daemon's container, in place of the small default requests.
                    nullable: true
                    properties:
                      limits:
                        additionalProperties:
                          description: An amount such as 2, 500m or 4Gi.
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          description: An amount such as 2, 500m or 4Gi.
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  tolerations:
                    description: Taints that these pods tolerate.
                    items:
                      description: As in a pod.
                      properties:
                        effect:
                          description: Every effect, if it is left out.
                          nullable: true
                          type: string
                        key:
                          description: Every key, if it is left out.
                          nullable: true
                          type: string
                        operator:
                          description: Equal, the default, or Exists.
                          nullable: true
                          type: string
                        tolerationSeconds:
                          format: int64
                          nullable: true
                          type: integer
                        value:
                          nullable: true
                          type: string
                      type: object
                    type: array
                  volumes:
                    description: More volumes, which every container of these pods mounts.
                    items:
                      properties:
                        mountPath:
                          description: Where it appears.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: give an absolute path other than /tmp, outside /data, /scratch, /job, /backups, /etc/howdah and the /etc/howdah-* folders, which Howdah uses
                            rule: self.matches('^/[^/]') && !self.matches('^/(data|scratch|job|backups|etc/howdah(-addresses|-keys|-kerberos|-user)?)(/|$)|^/tmp/?$')
                        source:
                          description: 'A pod''s volume without its name, such as `configMap: {name: scripts}`.'
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - mountPath
                      - source
                      type: object
                    maxItems: 32
                    type: array
                type: object
              restore:
                description: The backup to start from. It is read only while no NameNode has a claim, so it can stay set.
                nullable: true
                properties:
                  claimName:
                    description: The PersistentVolumeClaim that holds the backup.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  file:
                    description: The backup's path in that claim, or below `s3.url`. By default it is the newest in the folder named after the cluster.
                    maxLength: 1024
                    minLength: 1
                    nullable: true
                    type: string
                  s3:
                    description: The S3-compatible store that holds the backup, in place of a claim.
                    nullable: true
                    properties:
                      endpoint:
                        description: For a store other than Amazon's, such as `https://s3.example.com`. The bucket is then named in the path.
                        maxLength: 512
                        minLength: 1
                        nullable: true
                        type: string
                      region:
                        description: The bucket's region, unless it is `us-east-1`.
                        maxLength: 64
                        minLength: 1
                        nullable: true
                        type: string
                      secretName:
                        description: A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and perhaps `AWS_SESSION_TOKEN`.
                        maxLength: 253
                        minLength: 1
                        type: string
                      url:
                        description: '`s3a://BUCKET` or `s3a://BUCKET/FOLDER`. Backups go in a folder below it, named after the cluster.'
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: write s3a://BUCKET/FOLDER
                          rule: self.matches('^s3a?://[A-Za-z0-9][-A-Za-z0-9._]*(/|$)')
                    required:
                    - secretName
                    - url
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either claimName or s3
                  rule: has(self.claimName) != has(self.s3)
              security:
                default:
                  authentication: token
                  encryption: false
                  lifetimeSeconds: 7776000
                  networkPolicy:
                    enabled: true
                description: Who may use the cluster. By default nobody can without a token.
                properties:
                  authentication:
                    default: token
                    description: token, kerberos, which takes tokens too, or simple, which believes any name that a caller gives.
                    enum:
                    - token
                    - kerberos
                    - simple
                    type: string
                  encryption:
                    default: false
                    description: Encrypts Hadoop's RPC, data transfer and HTTP. Daemons use TLS among themselves in any case.
                    type: boolean
                  hosts:
                    description: More host names and IP addresses for the HTTPS certificates, such as that of an Ingress.
                    items:
                      maxLength: 253
                      pattern: ^([*][.])?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    maxItems: 64
                    type: array
                  kerberos:
                    description: The daemons' Kerberos identity.
                    nullable: true
                    properties:
                      principal:
                        description: One for the whole cluster, such as howdah/lake@EXAMPLE.COM.
                        maxLength: 256
                        pattern: ^[^/@ ]+/[^/@ ]+@[^/@ ]+$
                        type: string
                      secretName:
                        description: A Secret of yours with the key `keytab`, and `krb5.conf` if the daemons need one.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - principal
                    - secretName
                    type: object
                  lifetimeSeconds:
                    default: 7776000
                    description: How long a certificate or a user's token lasts without the operator, which renews it at half of that.
                    format: int32
                    maximum: 31536000.0
                    minimum: 120.0
                    type: integer
                  networkPolicy:
                    default:
                      enabled: true
                    description: Which pods may connect at all.
                    properties:
                      clients:
                        description: Who may reach the ports for clients, as in a NetworkPolicy's `from`. By default it is every pod.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 64
                        nullable: true
                        type: array
                      enabled:
                        default: true
                        description: Whether the operator keeps NetworkPolicies for the cluster's pods.
                        type: boolean
                    type: object
                  users:
                    description: Each gets a Secret and a home folder. The administrator `howdah` needs no entry.
                    items:
                      properties:
                        admin:
                          default: false
                          description: Makes the user an HDFS superuser, who may also administer YARN and issue tokens.
                          type: boolean
                        groups:
                          description: For permissions, ACLs and queues.
                          items:
                            pattern: ^[A-Za-z_][-A-Za-z0-9_.]{0,62}$
                            type: string
                          maxItems: 64
                          type: array
                        name:
                          description: As it appears in HDFS and YARN.
                          pattern: ^[A-Za-z_][-A-Za-z0-9_.]{0,62}$
                          type: string
                        proxy:
                          description: Whom the user may act as, as a gateway such as Hive does.
                          nullable: true
                          properties:
                            groups:
                              description: The members of these groups.
                              items:
                                pattern: ^[A-Za-z_][-A-Za-z0-9_.]{0,62}$
                                type: string
                              maxItems: 64
                              type: array
                            users:
                              description: These users. `*` is everyone.
                              items:
                                pattern: ^([*]|[A-Za-z_][-A-Za-z0-9_.]{0,62})$
                                type: string
                              maxItems: 256
                              type: array
                          type: object
                        serviceAccounts:
                          description: Those whose pods may exchange their token for this user's, each as NAME or NAMESPACE/NAME.
                          items:
                            pattern: ^([-a-z0-9]{1,63}/)?[-a-z0-9.]{1,160}$
                            type: string
                          maxItems: 64
                          type: array
                      required:
                      - name
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
                x-kubernetes-validations:
                - message: set kerberos when authentication is kerberos, and only then
                  rule: (self.authentication == 'kerberos') == has(self.kerberos)
                - message: 'encryption takes its keys from tokens: set authentication to token, or remove encryption'
                  rule: self.authentication != 'simple' || !self.encryption
                - message: 'daemons cannot change one by one to or from simple, or encryption: delete the cluster, which keeps its files, and apply the new spec'
                  rule: (self.authentication == 'simple') == (oldSelf.authentication == 'simple') && self.encryption == oldSelf.encryption
              settings:
                additionalProperties:
                  type: string
                description: Settings for daemons and clients, by their Hadoop names, such as dfs.blocksize.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: 'remove fs.defaultFS: the operator connects the daemons itself'
                  rule: '!(''fs.defaultFS'' in self)'
                - message: 'remove dfs.nameservices: the operator connects the daemons itself'
                  rule: '!(''dfs.nameservices'' in self)'
                - message: 'remove yarn.resourcemanager.address: the operator connects the daemons itself'
                  rule: '!(''yarn.resourcemanager.address'' in self)'
                - message: 'remove howdah.resourcemanager.control.address: the operator connects the daemons itself'
                  rule: '!(''howdah.resourcemanager.control.address'' in self)'
                - message: 'remove howdah.namenode.voters: the operator connects the daemons itself'
                  rule: '!(''howdah.namenode.voters'' in self)'
                - message: 'remove dfs.namenode.name.dir: use nameNodes.storage and dataNodes.storage'
                  rule: '!(''dfs.namenode.name.dir'' in self)'
                - message: 'remove dfs.datanode.data.dir: use nameNodes.storage and dataNodes.storage'
                  rule: '!(''dfs.datanode.data.dir'' in self)'
                - message: 'remove howdah.datanode.capacity: use nameNodes.storage and dataNodes.storage'
                  rule: '!(''howdah.datanode.capacity'' in self)'
                - message: 'remove yarn.nodemanager.resource.memory-mb: use dataNodes.compute'
                  rule: '!(''yarn.nodemanager.resource.memory-mb'' in self)'
                - message: 'remove yarn.nodemanager.resource.cpu-vcores: use dataNodes.compute'
                  rule: '!(''yarn.nodemanager.resource.cpu-vcores'' in self)'
                - message: 'remove howdah.nodemanager.scratch.limit: use dataNodes.compute'
                  rule: '!(''howdah.nodemanager.scratch.limit'' in self)'
                - message: 'remove howdah.namenode.restore-from: use restore'
                  rule: '!(''howdah.namenode.restore-from'' in self)'
                - message: 'remove howdah.node.rack: label the nodes, and name the label in rackLabel'
                  rule: '!(''howdah.node.rack'' in self)'
                - message: 'remove howdah.security.authentication: use security'
                  rule: '!(''howdah.security.authentication'' in self)'
                - message: 'remove howdah.security.encryption: use security'
                  rule: '!(''howdah.security.encryption'' in self)'
                - message: 'remove howdah.security.keys.dir: use security'
                  rule: '!(''howdah.security.keys.dir'' in self)'
                - message: 'remove howdah.security.ca: use security'
                  rule: '!(''howdah.security.ca'' in self)'
                - message: 'remove hadoop.security.authentication: use security'
                  rule: '!(''hadoop.security.authentication'' in self)'
              yarn:
                default: {}
                description: How jobs share the cluster. A change restarts only the ResourceManagers, and jobs keep running.
                properties:
                  queues:
                    description: Jobs go in the queues that have none below them. With no list there is one queue, `default`.
                    items:
                      properties:
                        administrators:
                          description: Who may see and kill others' jobs in it and in the queues below it.
                          nullable: true
                          properties:
                            groups:
                              description: The members of these groups.
                              items:
                                pattern: ^[A-Za-z_][-A-Za-z0-9_.]{0,62}$
                                type: string
                              maxItems: 64
                              type: array
                            users:
                              description: These users. `*` is everyone.
                              items:
                                pattern: ^([*]|[A-Za-z_][-A-Za-z0-9_.]{0,62})$
                                type: string
                              maxItems: 256
                              type: array
                          type: object
                        guaranteePercent:
                          description: The share of its parent that it can count on. Those that have none divide the rest by weight.
                          format: int32
                          maximum: 100.0
                          minimum: 0.0
                          nullable: true
                          type: integer
                        maxPercent:
                          description: The most of its parent that it may use, even if the rest is idle.
                          format: int32
                          maximum: 100.0
                          minimum: 1.0
                          nullable: true
                          type: integer
                        maxUserPercent:
                          description: The most that one user may hold, in percent of the queue's guarantee.
                          format: int32
                          maximum: 1000000.0
                          minimum: 1.0
                          nullable: true
                          type: integer
                        minUserPercent:
                          description: Users who compete for the queue get even shares of it, but none less than this.
                          format: int32
                          maximum: 100.0
                          minimum: 1.0
                          nullable: true
                          type: integer
                        path:
                          description: Its place below the root, such as `etl.nightly`. A parent needs no entry of its own.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - message: write up to eight names of letters, digits, _ and -, joined by dots, such as etl.nightly
                            rule: self.matches('^[-_A-Za-z0-9]+([.][-_A-Za-z0-9]+){0,7}$')
                          - message: 'no queue can be named root: write etl.nightly for root.etl.nightly'
                            rule: '!self.matches(''(^|[.])root([.]|$)'')'
                        preemptible:
                          description: Whether its containers may be stopped to give another queue its guarantee. By default, as its parent's.
                          nullable: true
                          type: boolean
                        submitters:
                          description: Who may submit to it and to the queues below it. Everyone may where no queue at or above it has a list.
                          nullable: true
                          properties:
                            groups:
                              description: The members of these groups.
                              items:
                                pattern: ^[A-Za-z_][-A-Za-z0-9_.]{0,62}$
                                type: string
                              maxItems: 64
                              type: array
                            users:
                              description: These users. `*` is everyone.
                              items:
                                pattern: ^([*]|[A-Za-z_][-A-Za-z0-9_.]{0,62})$
                                type: string
                              maxItems: 256
                              type: array
                          type: object
                        weight:
                          description: Weighs its share of spare room against the queues beside it. It is 1 if it is left out.
                          format: int32
                          maximum: 1000000.0
                          minimum: 1.0
                          nullable: true
                          type: integer
                      required:
                      - path
                      type: object
                      x-kubernetes-validations:
                      - message: 'a queue is guaranteed more than it may have: raise maxPercent, or lower guaranteePercent'
                        rule: '!has(self.guaranteePercent) || !has(self.maxPercent) || self.guaranteePercent <= self.maxPercent'
                    maxItems: 100
                    type: array
                    x-kubernetes-list-map-keys:
                    - path
                    x-kubernetes-list-type: map
                    x-kubernetes-validations:
                    - message: 'the queues under one parent are guaranteed more than all of it: lower a guaranteePercent'
                      rule: self.all(queue, self.map(other, has(other.guaranteePercent) && other.path.find('^.*[.]') == queue.path.find('^.*[.]'), other.guaranteePercent).sum() <= 100)
                  scheduler:
                    description: fifo, capacity or fair. It is capacity if it is left out.
                    enum:
                    - fifo
                    - capacity
                    - fair
                    - null
                    nullable: true
                    type: string
                type: object
            type: object
            x-kubernetes-validations:
            - message: 'files have three replicas by default: raise dataNodes.replicas to 3, or accept fewer copies by putting dfs.replication in settings'
              rule: self.dataNodes.replicas >= 3 || (has(self.settings) && 'dfs.replication' in self.settings)
            - message: 'a cluster needs a worker: raise dataNodes.replicas'
              rule: self.dataNodes.replicas >= 1
            - message: 'the cluster''s own pool holds its files: remove dataNodes.role, and add a DataNodePool whose role is Compute'
              rule: self.dataNodes.role != 'Compute'
            - message: 'remove yarn.resourcemanager.scheduler.class from settings: yarn.scheduler names the scheduler'
              rule: '!has(self.yarn.scheduler) || !has(self.settings) || !(''yarn.resourcemanager.scheduler.class'' in self.settings)'
            - message: 'remove the yarn.scheduler.capacity.root keys from settings: yarn.queues describes the queues'
              rule: '!has(self.yarn.queues) || !has(self.settings) || !self.settings.exists(key, key.startsWith(''yarn.scheduler.capacity.root.''))'
          status:
            nullable: true
            properties:
              activeNameNode:
                description: The pod of the active NameNode. The figures below come from it, and are absent without it.
                nullable: true
                type: string
              activeResourceManager:
                description: The pod of the active ResourceManager. The next two figures come from it.
                nullable: true
                type: string
              blocks:
                description: The blocks of all files.
                format: int64
                nullable: true
                type: integer
              blocksAtRisk:
                description: Replicated blocks that the loss of one node or rack would lose.
                format: int64
                nullable: true
                type: integer
              capacity:
                description: The room on the live DataNodes.
                nullable: true
                type: string
              conditions:
                default: []
                description: The latest verdicts on the resource, each with its reason.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      default: ''
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      default: ''
                      type: string
                    status:
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              dataNodes:
                description: Live DataNodes out of those expected, such as 5/6.
                nullable: true
                type: string
              lastBackup:
                description: When the latest scheduled backup ended.
                format: date-time
                nullable: true
                type: string
              misplacedBlocks:
                description: Blocks on fewer racks than their replication and the cluster allow.
                format: int64
                nullable: true
                type: integer
              missingBlocks:
                description: Blocks with no live replica.
                format: int64
                nullable: true
                type: integer
              nodeManagers:
                description: The NodeManagers that have joined it.
                format: int64
                nullable: true
                type: integer
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              pendingContainers:
                description: The containers that wait for more workers.
                format: int64
                nullable: true
                type: integer
              underReplicatedBlocks:
                description: Blocks with fewer replicas than their files ask for.
                format: int64
                nullable: true
                type: integer
              used:
                description: What replicas take of that room.
                nullable: true
                type: string
              users:
                description: 'The users who can work: each is known to the NameNode, and has a home folder and a token.'
                items:
                  description: A user whose account is ready.
                  properties:
                    name:
                      type: string
                    secret:
                      description: The Secret that holds the user's token.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              warnings:
                description: What needs attention though the cluster may be ready, from the NameNode and from the operator.
                items:
                  type: string
                type: array
            type: object
        required: []
        title: HadoopCluster
        type: object
        x-kubernetes-validations:
        - message: choose a name of at most 28 lower-case letters, digits and hyphens that starts with a letter, since the names of pods and Services are made from it
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]*$') && size(self.metadata.name) <= 28
    served: true
    storage: true
    subresources:
      status: {}
