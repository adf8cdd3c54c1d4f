apiVersion: apps/v1
kind: Deployment
metadata:
  name: howdah-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "howdah-operator.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "howdah-operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "howdah-operator.labels" . | nindent 8 }}
    spec:
      serviceAccountName: howdah-operator
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "howdah-operator.selector" . | nindent 20 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "howdah-operator.image" . }}
          imagePullPolicy: IfNotPresent
          args: [operator]
          env:
            - name: HOWDAH_IMAGE
              value: {{ include "howdah-operator.image" . }}
            - name: HOWDAH_OPERATOR_POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: HOWDAH_LOG_FORMAT
              value: json
            - name: HOWDAH_OPERATOR_HTTP
              value: 0.0.0.0:8080
            - name: HOWDAH_OPERATOR_EXCHANGE
              value: 0.0.0.0:8443
          ports:
            - {name: http, containerPort: 8080}
            - {name: exchange, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 12
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
