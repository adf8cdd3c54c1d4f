{{- with .Values.monitoring }}
{{- if .podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: howdah-daemons
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "howdah-operator.labelsWith" (list $ .podMonitor.labels) | nindent 4 }}
spec: {{- $.Files.Get "monitoring/daemons.yaml" | fromYaml | toYaml | nindent 2 }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: howdah-operator
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "howdah-operator.labelsWith" (list $ .podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "howdah-operator.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      relabelings:
        - {action: replace, replacement: operator, targetLabel: daemon}
{{- end }}
{{- if .rules.enabled }}
{{- $unknown := .rules.disabled }}
{{- $groups := list }}
{{- range $group := ($.Files.Get "monitoring/rules.yaml" | fromYaml).groups }}
{{- $kept := list }}
{{- range $group.rules }}
{{- if has .alert $unknown }}
{{- $unknown = without $unknown .alert }}
{{- else }}
{{- $kept = append $kept . }}
{{- end }}
{{- end }}
{{- if $kept }}
{{- $groups = append $groups (set $group "rules" $kept) }}
{{- end }}
{{- end }}
{{- if $unknown }}
{{- fail (printf "monitoring.rules.disabled: no alert is named %s" (first $unknown)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: howdah
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "howdah-operator.labelsWith" (list $ .rules.labels) | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: howdah-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "howdah-operator.labelsWith" (list $ .dashboard.labels) | nindent 4 }}
data:
  howdah.json: {{ $.Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
{{- end }}
