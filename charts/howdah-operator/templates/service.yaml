# Where a pod exchanges its service account's token. Each cluster's settings give this name and port.
apiVersion: v1
kind: Service
metadata:
  name: howdah-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "howdah-operator.labels" . | nindent 4 }}
spec:
  selector: {{- include "howdah-operator.selector" . | nindent 4 }}
  ports:
    - {name: exchange, port: 8443}
