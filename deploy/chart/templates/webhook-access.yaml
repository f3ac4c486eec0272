{{- $webhooks := include "troupe.webhooks" . | fromJson }}
{{- $selector := dict "matchLabels" (dict "troupe.dev/webhooks" .Values.group) | toJson }}
{{- with $webhooks.extraPorts }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Values.group }}-extra-ports
  namespace: {{ quote $.Release.Namespace }}
spec:
  podSelector: {{ $selector }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        {{- range . }}
        - { protocol: TCP, port: {{ int . }} }
        {{- end }}
{{- end }}
{{- if and $webhooks (.Capabilities.APIVersions.Has "security.istio.io/v1") }}
---
# The API server is not in the mesh, and in ambient mode no annotation takes one port out of it.
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata:
  name: {{ .Values.group }}-webhooks
  namespace: {{ quote .Release.Namespace }}
spec:
  selector: {{ $selector }}
  portLevelMtls:
    '{{ int $webhooks.port }}': { mode: PERMISSIVE }
{{- end }}
