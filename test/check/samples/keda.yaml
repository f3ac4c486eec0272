apiVersion: v1
kind: Secret
metadata: { name: queue, namespace: shop }
stringData: { password: queue-password }
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: { name: login, namespace: shop }
spec:
  secretTargetRef: [{ parameter: password, name: queue, key: password }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: worker, namespace: shop }
spec:
  selector: { matchLabels: { app: worker } }
  template:
    metadata: { labels: { app: worker } }
    spec: { containers: [{ name: worker, image: worker, env: [{ name: QUEUE, value: 'queue:6379' }] }] }
