# Generated from operator/src/resources by `howdah operator crds DIR`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: namenodepairs.howdah.dev
spec:
  group: howdah.dev
  names:
    categories:
    - howdah
    kind: NameNodePair
    plural: namenodepairs
    shortNames:
    - nnp
    singular: namenodepair
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.active
      name: Active
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'One nameservice: an active NameNode, a standby and a witness. A HadoopCluster creates its own.'
        properties:
          spec:
            properties:
              affinity:
                description: As in a pod. The operator adds its own preference for keeping pods apart.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              cluster:
                description: The HadoopCluster, in this namespace, that the pair serves.
                maxLength: 28
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'a pair cannot move to another cluster: restore the old value'
                  rule: self == oldSelf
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
            required:
            - cluster
            type: object
          status:
            nullable: true
            properties:
              active:
                description: The pod of the active NameNode.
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
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              voters:
                default: []
                description: The role of each of the three pods.
                items:
                  properties:
                    pod:
                      type: string
                    role:
                      description: Active, Standby, Witness, Starting or Unreachable.
                      type: string
                  required:
                  - pod
                  - role
                  type: object
                type: array
            type: object
        required:
        - spec
        title: NameNodePair
        type: object
        x-kubernetes-validations:
        - message: choose a name of at most 28 lower-case letters, digits and hyphens that starts with a letter, since the names of pods and Services are made from it
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]*$') && size(self.metadata.name) <= 28
    served: true
    storage: true
    subresources:
      status: {}
