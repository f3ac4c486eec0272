{{- if include "troupe.bundlesNats" . }}
{{- $group := .Values.group }}
{{- $name := print $group "-nats" }}
{{- $labels := include "troupe.labels" (list . "nats") }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace | toYaml | nindent 2 }}
{{- $subjects := list (print $group ".>") (print $group "-ping.*") "_INBOX.>" }}
{{- $stream := print $group "-history" }}
{{- $history := list (print "$JS.API.STREAM.*." $stream) (print "$JS.API.CONSUMER.*." $stream ".>") (print "$JS.API.CONSUMER.MSG.NEXT." $stream ".*") }}
{{- if not .Values.nats.bundled.passwordSecret }}
apiVersion: v1
kind: Secret
metadata: {{- $metadata }}
data:
  password: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "password" (randAlphaNum 40 | b64enc) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata }}
data:
  nats.conf: |
    authorization {
      users: [
        {
          user: troupe
          password: $QUOTED_PASSWORD
          permissions: {
            publish: {{ concat $subjects $history | toRawJson }}
            subscribe: {{ toRawJson $subjects }}
          }
        }
      ]
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- $metadata }}
  labels: {{- $labels | nindent 4 }}
spec:
  # Two servers that are not a cluster would split the replicas. Work goes on while there is none.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
        # The NetworkPolicy lets nothing out, so a sidecar could not reach istiod, and the Pod would never be ready.
        sidecar.istio.io/inject: 'false'
        # In ambient mode, clients and probes would arrive by ways that the NetworkPolicy closes.
        istio.io/dataplane-mode: none
    spec:
      automountServiceAccountToken: false
      {{- include "troupe.pod" . | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote .Values.nats.bundled.image }}
          args: [--config, /etc/nats/nats.conf, --jetstream, --store_dir, /var/lib/nats]
          env:
            {{- include "troupe.natsPassword" . | nindent 12 }}
            # nats-server parses a variable's value, and would take one that starts with a digit for a number.
            - name: QUOTED_PASSWORD
              value: '"$(NATS_PASSWORD)"'
            {{- if dig "limits" "memory" "" .Values.nats.bundled.resources }}
            # Go would otherwise let garbage take the server past its limit.
            - name: GOMEMLIMIT
              valueFrom: { resourceFieldRef: { resource: limits.memory } }
            {{- end }}
          ports:
            - name: nats
              containerPort: 4222
          readinessProbe:
            tcpSocket: { port: nats }
            periodSeconds: 2
          livenessProbe:
            tcpSocket: { port: nats }
          resources: {{- toYaml .Values.nats.bundled.resources | nindent 12 }}
          {{- include "troupe.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: history, mountPath: /var/lib/nats }
      volumes:
        - { name: config, configMap: { name: {{ $name }} } }
        {{- with .Values.nats.bundled.historyClaim }}
        - { name: history, persistentVolumeClaim: { claimName: {{ quote . }} } }
        {{- else }}
        - { name: history, emptyDir: {} }
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- $metadata }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    # The server speaks first, so a mesh that waits for the client to reveal the protocol would hang.
    - { name: nats, port: 4222, targetPort: nats, appProtocol: tcp }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- $metadata }}
spec:
  podSelector:
    matchLabels: {{- $labels | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - { protocol: TCP, port: 4222 }
      from:
        - podSelector:
            matchLabels: {{- include "troupe.labels" (list . "replica") | nindent 14 }}
        {{- with .Values.nats.bundled.clients }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
