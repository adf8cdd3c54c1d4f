# A pod from which to use the cluster: kubectl exec -it client -- howdah dfs -ls /
# Any Hadoop client finds the cluster in the same way. It is the user whose Secret it mounts: here, the administrator.
apiVersion: v1
kind: Pod
metadata:
  name: client
  # Lets it talk to its jobs' containers, as a Java MapReduce client and a Spark driver do.
  labels: {howdah.dev/driver-of: lake}
spec:
  automountServiceAccountToken: false
  containers:
    - name: client
      image: localhost/howdah:0.1.0
      command: [tini, --, sleep, infinity]
      env:
        - {name: HADOOP_CONF_DIR, value: /etc/hadoop}
        - {name: HADOOP_TOKEN_FILE_LOCATION, value: /etc/user/token}
      volumeMounts:
        - {name: config, mountPath: /etc/hadoop}
        - {name: user, mountPath: /etc/user}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
  volumes:
    - {name: config, configMap: {name: lake-client}}
    - {name: user, secret: {secretName: lake-user-howdah}}
