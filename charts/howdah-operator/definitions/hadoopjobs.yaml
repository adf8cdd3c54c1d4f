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
    - jsonPath: .status.progress
      name: Progress
      type: string
    - jsonPath: .status.conditions[?(@.type=="Complete")].reason
      name: Reason
      type: string
    - jsonPath: .status.completionTime
      name: Finished
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A job, or a graph of jobs, that runs on a HadoopCluster once or on a schedule. Deleting it stops it.
        properties:
          spec:
            properties:
              cluster:
                description: The HadoopCluster, in this namespace, to run on. Each step waits until it is available.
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
              image:
                description: The image of the pods that submit the jobs. By default it is the cluster's.
                minLength: 1
                nullable: true
                type: string
              jar:
                description: A Java program, as `hadoop jar` runs it. It needs an image with Java.
                nullable: true
                properties:
                  args:
                    default: []
                    description: Its arguments. No shell reads them.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                  file:
                    description: A path in the image, or an hdfs:// URI.
                    minLength: 1
                    type: string
                  mainClass:
                    description: Only for a jar whose manifest names none.
                    nullable: true
                    type: string
                required:
                - file
                type: object
              resources:
                description: The requests and limits of those pods.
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
              retries:
                description: What to do if it fails. By default it is not tried again.
                nullable: true
                properties:
                  delaySeconds:
                    default: 10
                    description: The pause before each of them.
                    format: int32
                    maximum: 86400.0
                    minimum: 0.0
                    type: integer
                  limit:
                    description: How many more attempts may follow the first.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                required:
                - limit
                type: object
              runTime:
                description: The time that {{date}} and the like stand for. By default it is when the resource was made.
                format: date-time
                nullable: true
                type: string
              schedule:
                description: Makes this a template, from which a HadoopJob is made for each time of the schedule.
                nullable: true
                properties:
                  cron:
                    description: 'When to run, in UTC, as in a CronJob: `0 3 * * *` or `@hourly`.'
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: write five cron fields, such as '0 3 * * *', or one of @hourly, @daily, @weekly, @monthly and @yearly
                      rule: self.matches('^(@(yearly|monthly|weekly|daily|hourly)|[-0-9*/,]+( +[-0-9A-Za-z*?/,]+){4})$')
                  keep:
                    default: 5
                    description: How many succeeded runs to keep, and how many failed ones.
                    format: int32
                    maximum: 1000.0
                    minimum: 1.0
                    type: integer
                  since:
                    description: The earliest time to run for, which may be in the past. By default it is when the resource was made.
                    format: date-time
                    nullable: true
                    type: string
                  skipMissed:
                    default: false
                    description: When several runs are due, skip all but the latest. Otherwise each is made, in order.
                    type: boolean
                  suspend:
                    default: false
                    description: Start no more runs for now.
                    type: boolean
                required:
                - cron
                type: object
              script:
                description: A script for `sh -e`, with `howdah` and `python3` on its PATH.
                minLength: 1
                nullable: true
                type: string
              settings:
                additionalProperties:
                  type: string
                description: Settings by their Hadoop or Spark names, such as mapreduce.job.reduces.
                maxProperties: 128
                type: object
                x-kubernetes-validations:
                - message: 'write each setting as ''name: value'', with no ''='' in the name'
                  rule: self.all(key, !key.contains('='))
              spark:
                description: A Spark application on YARN. It needs an image with Spark.
                nullable: true
                properties:
                  args:
                    default: []
                    description: Its arguments. No shell reads them.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                  deployMode:
                    default: cluster
                    description: 'Where the driver runs: `cluster` for a YARN container, `client` for the submitting pod.'
                    enum:
                    - cluster
                    - client
                    type: string
                  file:
                    description: 'The jar or Python file: one of `files`, a path in the image, or an hdfs:// URI.'
                    minLength: 1
                    type: string
                  files:
                    additionalProperties:
                      type: string
                    default: {}
                    description: Scripts and other text, by file name. Each task finds them in its working folder.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: name each file with at most 128 letters, digits, '_', '-' and '.', and start with neither '.' nor '-'
                      rule: self.all(name, name.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]{0,127}$'))
                  mainClass:
                    description: For a jar whose manifest names none.
                    nullable: true
                    type: string
                required:
                - file
                type: object
              steps:
                description: A graph of jobs. Each starts once those that it comes after have succeeded.
                items:
                  properties:
                    after:
                      description: The steps that must succeed first.
                      items:
                        maxLength: 32
                        type: string
                      maxItems: 16
                      type: array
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
                    jar:
                      description: A Java program, as `hadoop jar` runs it. It needs an image with Java.
                      nullable: true
                      properties:
                        args:
                          default: []
                          description: Its arguments. No shell reads them.
                          items:
                            type: string
                          maxItems: 256
                          type: array
                        file:
                          description: A path in the image, or an hdfs:// URI.
                          minLength: 1
                          type: string
                        mainClass:
                          description: Only for a jar whose manifest names none.
                          nullable: true
                          type: string
                      required:
                      - file
                      type: object
                    name:
                      description: Distinct among the steps.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: name each step with lower-case letters, digits and hyphens, and start with a letter
                        rule: self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
                    retries:
                      description: What to do if it fails. By default it is not tried again.
                      nullable: true
                      properties:
                        delaySeconds:
                          default: 10
                          description: The pause before each of them.
                          format: int32
                          maximum: 86400.0
                          minimum: 0.0
                          type: integer
                        limit:
                          description: How many more attempts may follow the first.
                          format: int32
                          maximum: 100.0
                          minimum: 0.0
                          type: integer
                      required:
                      - limit
                      type: object
                    script:
                      description: A script for `sh -e`, with `howdah` and `python3` on its PATH.
                      minLength: 1
                      nullable: true
                      type: string
                    settings:
                      additionalProperties:
                        type: string
                      description: Settings by their Hadoop or Spark names, such as mapreduce.job.reduces.
                      maxProperties: 128
                      type: object
                      x-kubernetes-validations:
                      - message: 'write each setting as ''name: value'', with no ''='' in the name'
                        rule: self.all(key, !key.contains('='))
                    spark:
                      description: A Spark application on YARN. It needs an image with Spark.
                      nullable: true
                      properties:
                        args:
                          default: []
                          description: Its arguments. No shell reads them.
                          items:
                            type: string
                          maxItems: 256
                          type: array
                        deployMode:
                          default: cluster
                          description: 'Where the driver runs: `cluster` for a YARN container, `client` for the submitting pod.'
                          enum:
                          - cluster
                          - client
                          type: string
                        file:
                          description: 'The jar or Python file: one of `files`, a path in the image, or an hdfs:// URI.'
                          minLength: 1
                          type: string
                        files:
                          additionalProperties:
                            type: string
                          default: {}
                          description: Scripts and other text, by file name. Each task finds them in its working folder.
                          maxProperties: 64
                          type: object
                          x-kubernetes-validations:
                          - message: name each file with at most 128 letters, digits, '_', '-' and '.', and start with neither '.' nor '-'
                            rule: self.all(name, name.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]{0,127}$'))
                        mainClass:
                          description: For a jar whose manifest names none.
                          nullable: true
                          type: string
                      required:
                      - file
                      type: object
                    streaming:
                      description: A job whose mapper and reducer are commands.
                      nullable: true
                      properties:
                        args:
                          default: []
                          description: Further options of `howdah streaming`, such as -inputformat and its value.
                          items:
                            type: string
                          maxItems: 256
                          type: array
                        combiner:
                          description: The command that combines a mapper's output before the shuffle.
                          nullable: true
                          type: string
                        files:
                          additionalProperties:
                            type: string
                          default: {}
                          description: Scripts and other text, by file name. Each task finds them in its working folder.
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
                    waitFor:
                      description: Input that must exist before it starts.
                      nullable: true
                      properties:
                        paths:
                          description: Paths or patterns in HDFS, such as /logs/{{date}}/_SUCCESS. Each must match something.
                          items:
                            minLength: 1
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                        timeoutSeconds:
                          description: After this long the attempt fails. By default it waits for ever.
                          format: int32
                          minimum: 1.0
                          nullable: true
                          type: integer
                      required:
                      - paths
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of example, streaming, jar, spark, script
                    rule: '[has(self.example), has(self.streaming), has(self.jar), has(self.spark), has(self.script)].exists_one(given, given)'
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: list in 'after' only the names of other steps
                  rule: self.all(step, !has(step.after) || step.after.all(name, name != step.name && self.exists(other, other.name == name)))
              streaming:
                description: A job whose mapper and reducer are commands.
                nullable: true
                properties:
                  args:
                    default: []
                    description: Further options of `howdah streaming`, such as -inputformat and its value.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                  combiner:
                    description: The command that combines a mapper's output before the shuffle.
                    nullable: true
                    type: string
                  files:
                    additionalProperties:
                      type: string
                    default: {}
                    description: Scripts and other text, by file name. Each task finds them in its working folder.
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
              user:
                description: One of the cluster's security.users, whose rights the job has. By default it is the administrator `howdah`.
                nullable: true
                pattern: ^[A-Za-z_][-A-Za-z0-9_.]{0,62}$
                type: string
              waitFor:
                description: Input that must exist before it starts.
                nullable: true
                properties:
                  paths:
                    description: Paths or patterns in HDFS, such as /logs/{{date}}/_SUCCESS. Each must match something.
                    items:
                      minLength: 1
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                  timeoutSeconds:
                    description: After this long the attempt fails. By default it waits for ever.
                    format: int32
                    minimum: 1.0
                    nullable: true
                    type: integer
                required:
                - paths
                type: object
            required:
            - cluster
            type: object
            x-kubernetes-validations:
            - message: set exactly one of example, streaming, jar, spark, script, steps
              rule: '[has(self.example), has(self.streaming), has(self.jar), has(self.spark), has(self.script), has(self.steps)].exists_one(given, given)'
            - message: with steps, set retries and waitFor on the steps that need them
              rule: '!has(self.steps) || !(has(self.retries) || has(self.waitFor))'
            - message: 'a schedule gives each run its runTime: to begin in the past, set schedule.since'
              rule: '!(has(self.schedule) && has(self.runTime))'
            - message: 'a HadoopJob without a schedule runs once: delete it and apply it again, or give the changed one a new name'
              rule: (has(self.schedule) && has(oldSelf.schedule)) || self == oldSelf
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
              lastRunTime:
                description: The latest time of the schedule that has had its run. No time up to it gets another.
                format: date-time
                nullable: true
                type: string
              nextRunTime:
                description: The time of the next run.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              phase:
                default: Pending
                description: Pending, Running, Succeeded or Failed; with a schedule, Scheduled.
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                - Skipped
                - Scheduled
                type: string
              progress:
                description: Such as "map 100% reduce 40%" or "2 of 5 steps".
                nullable: true
                type: string
              startTime:
                description: When the first step was launched.
                format: date-time
                nullable: true
                type: string
              steps:
                description: Each step. A job without steps has one, named job.
                items:
                  properties:
                    applications:
                      description: The YARN applications of the latest attempt, the last ten at most.
                      items:
                        type: string
                      type: array
                    attempts:
                      default: 0
                      description: How many attempts have been launched. None is ever launched again.
                      format: int32
                      type: integer
                    completionTime:
                      description: When the latest attempt ended.
                      format: date-time
                      nullable: true
                      type: string
                    counters:
                      additionalProperties:
                        additionalProperties:
                          format: int64
                          type: integer
                        type: object
                      description: The counters of its latest MapReduce job, by group and name.
                      type: object
                    message:
                      default: ''
                      description: What it waits for, or why it failed.
                      type: string
                    name:
                      default: ''
                      description: As in the spec.
                      type: string
                    phase:
                      default: Pending
                      description: Pending, Running, Succeeded, Failed, or Skipped because an earlier step failed.
                      enum:
                      - Pending
                      - Running
                      - Succeeded
                      - Failed
                      - Skipped
                      - Scheduled
                      type: string
                    pod:
                      description: The pod whose log is the latest attempt's.
                      nullable: true
                      type: string
                    progress:
                      description: How far its latest application has come.
                      nullable: true
                      type: string
                  type: object
                type: array
            type: object
        required:
        - spec
        title: HadoopJob
        type: object
        x-kubernetes-validations:
        - message: choose a name of at most 63 lower-case letters, digits and hyphens that starts with a letter, since the names of pods and Services are made from it
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]*$') && size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
