{{- $labels := include "troupe.labels" (list . "replica") }}
{{- $nats := .Values.nats }}
{{- $webhooks := include "troupe.webhooks" . | fromJson }}
{{- $files := and $nats.enabled $nats.files.secret }}
{{- if not .Values.controllers }}{{ fail "name at least one controller in `controllers`" }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote .Values.group }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  {{- with $webhooks }}
  minReadySeconds: {{ int .minReadySeconds }}
  {{- end }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
        {{- if $webhooks }}
        troupe.dev/webhooks: {{ quote .Values.group }}
        {{- end }}
      {{- $mesh := include "troupe.meshAnnotations" . | fromYaml }}
      annotations: {{- mergeOverwrite $mesh (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ quote .Values.group }}
      # Draining takes 20 s at most, and then the shards are released.
      terminationGracePeriodSeconds: 45
      {{- include "troupe.pod" . | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
        {{- end }}
      containers:
        - name: troupe
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            {{- range uniq .Values.controllers }}
            - {{ print "--controllers=" . | quote }}
            {{- end }}
            - --group={{ .Values.group }}
            - --namespace={{ .Release.Namespace }}
            - --lease-duration={{ .Values.leaseDuration }}
            - --log-level={{ .Values.logLevel }}
            {{- with .Values.shards }}
            - --shards={{ . }}
            {{- end }}
            {{- with .Values.watchNamespaces }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
            {{- if not .Values.fence }}
            - --no-fence
            {{- end }}
            {{- with $webhooks.certSecret }}
            - --webhook-cert-secret={{ . }}
            {{- end }}
            {{- range $option, $on := .Values.fluentBit }}
            {{- if and $on (has "fluent-bit" $.Values.controllers) }}
            - --fluent-bit-{{ $option }}=true
            {{- end }}
            {{- end }}
            {{- range $flag, $key := omit $nats.files "secret" }}
            {{- if and $files $key }}
            - {{ printf "--nats-%s=/etc/troupe/nats/%s" $flag $key | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: TROUPE_HTTP_ADDR
              value: ':8080'
            {{- if include "troupe.bundlesNats" . }}
            {{- include "troupe.natsPassword" . | nindent 12 }}
            - name: TROUPE_NATS
              value: nats://troupe:$(NATS_PASSWORD)@{{ .Values.group }}-nats:4222
            {{- else if and $nats.enabled $nats.urlSecret }}
            - name: TROUPE_NATS
              valueFrom:
                secretKeyRef:
                  name: {{ quote $nats.urlSecret }}
                  key: url
            {{- else if $nats.enabled }}
            - name: TROUPE_NATS
              value: {{ quote $nats.url }}
            {{- end }}
            {{- if $webhooks }}
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            {{- if ne (int $webhooks.port) 9443 }}
            - name: TROUPE_WEBHOOK_ADDR
              value: ':{{ int $webhooks.port }}'
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - name: http
              containerPort: 8080
            {{- if $webhooks }}
            - name: webhook
              containerPort: {{ int $webhooks.port }}
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- include "troupe.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            {{- if $files }}
            - { name: nats, mountPath: /etc/troupe/nats, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        # Loading a controller that is written in TypeScript keeps a cache there.
        - { name: tmp, emptyDir: {} }
        {{- if $files }}
        - { name: nats, secret: { secretName: {{ quote $files }} } }
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ quote .Values.group }}
  namespace: {{ quote .Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $labels | nindent 6 }}
