# A pod with no Secret, which trades its service account's token for a user's. The cluster needs that user:
#   security: {users: [{name: etl, serviceAccounts: [etl]}]}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: etl
---
apiVersion: v1
kind: Pod
metadata:
  name: etl
spec:
  serviceAccountName: etl
  automountServiceAccountToken: false
  restartPolicy: Never
  containers:
    - name: etl
      image: localhost/howdah:0.1.0
      command: [sh, -c, howdah token exchange && howdah dfs -put /etc/os-release]
      env:
        - {name: HADOOP_CONF_DIR, value: /etc/hadoop}
        - {name: HADOOP_TOKEN_FILE_LOCATION, value: /tmp/token}
      volumeMounts:
        - {name: config, mountPath: /etc/hadoop}
        - {name: account, mountPath: /var/run/secrets/howdah.dev}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
  volumes:
    - {name: config, configMap: {name: lake-client}}
    - name: account
      projected:
        sources: [{serviceAccountToken: {audience: howdah.dev/lake, path: token}}]
