# Generated from operator/src/resources by `howdah operator crds DIR`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: datanodepools.howdah.dev
spec:
  group: howdah.dev
  names:
    categories:
    - howdah
    kind: DataNodePool
    plural: datanodepools
    shortNames:
    - dnp
    singular: datanodepool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.role
      name: Role
      type: string
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.replicas
      name: Current
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Scaled")].reason
      name: Scaling
      type: string
    - jsonPath: .status.diskSize
      name: Disk
      type: string
    - jsonPath: .status.diskPercent
      name: Use%
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Workers, each with a DataNode, a NodeManager or both.
        properties:
          spec:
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
              cluster:
                description: The HadoopCluster, in this namespace, that the pool joins.
                maxLength: 28
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'a pool''s volumes belong to its cluster: restore the old value, and create another pool for the other cluster'
                  rule: self == oldSelf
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
            required:
            - cluster
            type: object
            x-kubernetes-validations:
            - message: 'only a pool whose role is Compute scales to zero: raise minReplicas'
              rule: self.role == 'Compute' || !has(self.autoscaling) || !has(self.autoscaling.minReplicas) || self.autoscaling.minReplicas >= 1
            - message: raise maxReplicas to 3, or set a lower minReplicas
              rule: self.role == 'Compute' || !has(self.autoscaling) || has(self.autoscaling.minReplicas) || self.autoscaling.maxReplicas >= 3
          status:
            nullable: true
            properties:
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
              diskPercent:
                description: How full the pool's disks are.
                format: int32
                nullable: true
                type: integer
              diskSize:
                description: The size of each worker's claim.
                nullable: true
                type: string
              draining:
                description: The workers that are being drained of blocks and tasks.
                items:
                  properties:
                    blocksToMove:
                      description: Blocks that still depend on it.
                      format: int64
                      type: integer
                    message:
                      description: What it is doing or waiting for.
                      type: string
                    pod:
                      type: string
                  required:
                  - blocksToMove
                  - message
                  - pod
                  type: object
                type: array
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              racks:
                default: []
                description: The workers on each rack.
                items:
                  properties:
                    name:
                      type: string
                    replicas:
                      format: int32
                      type: integer
                  required:
                  - name
                  - replicas
                  type: object
                type: array
              readyReplicas:
                default: 0
                description: Those whose daemons are all ready.
                format: int32
                type: integer
              replicas:
                default: 0
                description: The workers that the pool runs, which exceed the spec's while some drain or a scale-down is held.
                format: int32
                type: integer
              selector:
                default: ''
                description: Selects the pool's pods, for autoscalers.
                type: string
            type: object
        required:
        - spec
        title: DataNodePool
        type: object
        x-kubernetes-validations:
        - message: choose a name of at most 28 lower-case letters, digits and hyphens that starts with a letter, since the names of pods and Services are made from it
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]*$') && size(self.metadata.name) <= 28
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
