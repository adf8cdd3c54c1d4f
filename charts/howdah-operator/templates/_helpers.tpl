{{- define "howdah-operator.selector" -}}
app.kubernetes.io/name: howdah-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "howdah-operator.labels" -}}
{{ include "howdah-operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "howdah-operator.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{- /* Takes the root and a map of the user's own labels. */}}
{{- define "howdah-operator.labelsWith" -}}
{{ merge (include "howdah-operator.labels" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}
