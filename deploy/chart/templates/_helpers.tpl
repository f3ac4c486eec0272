{{/* Takes the root and a component. These labels are selectors, so they can never change. */}}
{{- define "troupe.labels" -}}
app.kubernetes.io/name: kube-troupe
app.kubernetes.io/instance: {{ (first .).Values.group | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "troupe.bundlesNats" -}}
{{- if and .Values.nats.enabled (not .Values.nats.url) (not .Values.nats.urlSecret) }}true{{ end }}
{{- end }}

{{/* The `webhooks` values as JSON, empty if the replicas serve none. `--reuse-values` may leave them unset. */}}
{{- define "troupe.webhooks" -}}
{{- $values := mergeOverwrite (dict "certSecret" "" "minReadySeconds" 30 "port" 9443) (.Values.webhooks | default dict) }}
{{- $parts := (.Files.Get "generated/parts.yaml" | fromYaml).controllers }}
{{- range .Values.controllers }}
{{- if dig . "serving" false $parts }}{{ $_ := set $values "enabled" true }}{{ end }}
{{- end }}
{{- if $values.enabled }}{{ toJson $values }}{{ else }}{}{{ end }}
{{- end }}

{{- define "troupe.natsPassword" -}}
- name: NATS_PASSWORD
  valueFrom:
    secretKeyRef:
      name: {{ .Values.nats.bundled.passwordSecret | default (print .Values.group "-nats") | quote }}
      key: password
{{- end }}

{{/* For an Istio sidecar, and otherwise without effect. */}}
{{- define "troupe.meshAnnotations" -}}
# It must carry the first request, and the last one, which releases the shards after up to 20 s of draining.
proxy.istio.io/config: '{"holdApplicationUntilProxyStarts":true,"terminationDrainDuration":"30s"}'
{{- with include "troupe.webhooks" . | fromJson }}
# The API server is not in the mesh, so strict mutual TLS would refuse it.
traffic.sidecar.istio.io/excludeInboundPorts: '{{ int .port }}'
{{- end }}
{{- end }}

{{/* What both kinds of Pod share. */}}
{{- define "troupe.pod" -}}
# A Service named troupe-* would otherwise set TROUPE_* variables.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- $openshift := .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
  {{- if kindIs "bool" .Values.openshift }}{{ $openshift = .Values.openshift }}{{ end }}
  {{- if not $openshift }}
  runAsUser: 1000
  runAsGroup: 1000
  {{- if .Values.nats.bundled.historyClaim }}
  fsGroup: 1000
  {{- end }}
  {{- end }}
  seccompProfile:
    type: RuntimeDefault
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with index $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "troupe.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}
