# Apply what `npm run -s manifests` prints first.
apiVersion: apps/v1
kind: Deployment
metadata: { name: 'my-operator', namespace: troupe-system }
spec:
  replicas: 3
  # The first Pod with webhooks is ready before its caches are warm. This keeps the old ones working meanwhile.
  minReadySeconds: 30
  selector:
    matchLabels: { app.kubernetes.io/name: 'my-operator' }
  template:
    metadata:
      # The second label, the port `webhook` and POD_NAME are for webhooks and versions, once there are any.
      labels: { app.kubernetes.io/name: 'my-operator', troupe.dev/webhooks: 'my-operator' }
    spec:
      serviceAccountName: 'my-operator'
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: 'my-operator' }
      containers:
        - name: operator
          image: my-operator:0.1.0
          env:
            - { name: TROUPE_HTTP_ADDR, value: ':8080' }
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            # For status messages and fast failover:
            # - { name: TROUPE_NATS, value: 'nats://nats.nats:4222' }
          ports: [{ name: http, containerPort: 8080 }, { name: webhook, containerPort: 9443 }]
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 2, timeoutSeconds: 5 }
          resources: { requests: { cpu: 100m, memory: 256Mi }, limits: { memory: 1Gi } }
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts: [{ name: tmp, mountPath: /tmp }]
      volumes: [{ name: tmp, emptyDir: {} }]
