# Generated from operator/src/resources by `howdah operator crds DIR`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: hadoopjobs.howdah.dev
spec:
  group: howdah.dev
  names:
    categories:
    - howdah
    kind: HadoopJob
    plural: hadoopjobs
    shortNames:
    - hj
    singular: hadoopjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Complete")].reason
      name: Reason
      type: string
    - jsonPath: .status.startTime
      name: Started
      type: date
    - jsonPath: .status.completionTime
      name: Finished
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A MapReduce job or a script that runs once on a HadoopCluster. Deleting it stops it.
        properties:
          spec:
            properties:
              cluster:
                description: The HadoopCluster, in this namespace, to run on. The job waits until it is available.
                maxLength: 28
                minLength: 1
                type: string
              example:
                description: A job that is built into Howdah.
                nullable: true
                properties:
                  args:
                    default: []
                    description: Its arguments. No shell reads them.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                  name:
                    description: One of the names that `howdah example` lists, such as wordcount.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: give only the example's name, such as wordcount, and put its arguments in args
                      rule: self.matches('^[A-Za-z][A-Za-z0-9]*$')
                required:
                - name
                type: object
              script:
                description: A script for `sh -e`, with `howdah` and `python3` on its PATH.
                minLength: 1
                nullable: true
                type: string
              settings:
                additionalProperties:
                  type: string
                description: Settings for this job, by their Hadoop names, such as mapreduce.job.reduces.
                maxProperties: 128
                type: object
                x-kubernetes-validations:
                - message: 'write each setting as ''name: value'', with no ''='' in the name'
                  rule: self.all(key, key.matches('^[^=]+$'))
              streaming:
                description: A job whose mapper and reducer are commands.
                nullable: true
                properties:
                  combiner:
                    description: The command that combines a mapper's output before the shuffle.
                    nullable: true
                    type: string
                  files:
                    additionalProperties:
                      type: string
                    description: Scripts, by file name. Each task finds them, executable, in its working folder.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: name each file with at most 128 letters, digits, '_', '-' and '.', and start with neither '.' nor '-'
                      rule: self.all(name, name.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]{0,127}$'))
                  input:
                    description: Files, folders or patterns in HDFS.
                    items:
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                  mapper:
                    description: The command that maps lines, such as `python3 mapper.py`.
                    minLength: 1
                    type: string
                  output:
                    description: A folder in HDFS that does not exist yet.
                    minLength: 1
                    type: string
                  reducer:
                    description: The command that reduces sorted lines.
                    nullable: true
                    type: string
                required:
                - input
                - mapper
                - output
                type: object
            required:
            - cluster
            type: object
            x-kubernetes-validations:
            - message: set exactly one of example, streaming and script
              rule: '[has(self.example), has(self.streaming), has(self.script)].exists_one(given, given)'
            - message: 'settings do not reach a script: pass them to its commands with -D'
              rule: '!(has(self.script) && has(self.settings))'
            - message: 'a HadoopJob runs once: delete it and apply it again, or give the changed one a new name'
              rule: self == oldSelf
          status:
            nullable: true
            properties:
              completionTime:
                description: When it succeeded or failed.
                format: date-time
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
              phase:
                default: Pending
                description: Pending, Running, Succeeded or Failed.
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                type: string
              pod:
                description: The pod whose log is the job's log.
                nullable: true
                type: string
              startTime:
                description: When the job was launched. A job that has one is never launched again.
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: HadoopJob
        type: object
        x-kubernetes-validations:
        - message: choose a name of at most 59 lower-case letters, digits and hyphens that starts with a letter, since the names of pods and Services are made from it
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]*$') && size(self.metadata.name) <= 59
    served: true
    storage: true
    subresources:
      status: {}
