# Written by `npm run generate`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: troupe-nats
  namespace: troupe-system
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: kube-troupe
      app.kubernetes.io/instance: troupe
      app.kubernetes.io/component: nats
  policyTypes:
    - Ingress
    - Egress
  ingress:
    - ports:
        - protocol: TCP
          port: 4222
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: kube-troupe
              app.kubernetes.io/instance: troupe
              app.kubernetes.io/component: replica
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: troupe-nats
  namespace: troupe-system
data:
  nats.conf: |
    authorization {
      users: [
        {
          user: troupe
          password: $QUOTED_PASSWORD
          permissions: {
            publish: ["troupe.>","troupe-ping.*","_INBOX.>","$JS.API.STREAM.*.troupe-history","$JS.API.CONSUMER.*.troupe-history.>","$JS.API.CONSUMER.MSG.NEXT.troupe-history.*"]
            subscribe: ["troupe.>","troupe-ping.*","_INBOX.>"]
          }
        }
      ]
    }
---
apiVersion: v1
kind: Service
metadata:
  name: troupe-nats
  namespace: troupe-system
spec:
  selector:
    app.kubernetes.io/name: kube-troupe
    app.kubernetes.io/instance: troupe
    app.kubernetes.io/component: nats
  ports:
    - name: nats
      port: 4222
      targetPort: nats
      appProtocol: tcp
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: troupe-nats
  namespace: troupe-system
  labels:
    app.kubernetes.io/name: kube-troupe
    app.kubernetes.io/instance: troupe
    app.kubernetes.io/component: nats
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-troupe
      app.kubernetes.io/instance: troupe
      app.kubernetes.io/component: nats
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kube-troupe
        app.kubernetes.io/instance: troupe
        app.kubernetes.io/component: nats
        sidecar.istio.io/inject: "false"
        istio.io/dataplane-mode: none
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: nats
          image: nats:2.11-alpine
          args:
            - --config
            - /etc/nats/nats.conf
            - --jetstream
            - --store_dir
            - /var/lib/nats
          env:
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: troupe-nats
                  key: password
            - name: QUOTED_PASSWORD
              value: '"$(NATS_PASSWORD)"'
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
          ports:
            - name: nats
              containerPort: 4222
          readinessProbe:
            tcpSocket:
              port: nats
            periodSeconds: 2
          livenessProbe:
            tcpSocket:
              port: nats
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          volumeMounts:
            - name: config
              mountPath: /etc/nats
              readOnly: true
            - name: history
              mountPath: /var/lib/nats
      volumes:
        - name: config
          configMap:
            name: troupe-nats
        - name: history
          emptyDir: {}
