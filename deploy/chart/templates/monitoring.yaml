{{- $metadata := dict "name" .Values.group "namespace" .Release.Namespace "labels" .Values.monitoring.labels | toYaml | nindent 2 }}
{{- if .Values.monitoring.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- $metadata }}
spec:
  selector:
    matchLabels: {{- include "troupe.labels" (list . "replica") | nindent 6 }}
  podMetricsEndpoints:
    - port: http
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- $metadata }}
{{- /* The job that the Prometheus Operator gives a PodMonitor's targets. */}}
{{- $job := printf "job=\"%s/%s\"" .Release.Namespace .Values.group }}
spec: {{- .Files.Get "alerts.yaml" | replace "job=~\".*troupe.*\"" $job | nindent 2 }}
{{- end }}
