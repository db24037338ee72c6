{{- define "larder.name" -}}
{{ ternary .Release.Name (printf "%s-larder" .Release.Name) (contains "larder" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "larder.labels" -}}
app.kubernetes.io/name: larder
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "larder.metadata" -}}
name: {{ include "larder.name" . }}
labels: {{- include "larder.labels" . | nindent 2 }}
{{- end }}
