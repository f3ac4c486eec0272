{ apiVersion: v1, kind: Namespace, metadata: { name: shop } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: builds, labels: { ci: 'true' } } }
---
apiVersion: v1
kind: Secret
metadata: { name: registry, namespace: platform }
stringData: { password: first-password }
---
apiVersion: access-manager.io/v1beta1
kind: SyncSecretDefinition
metadata:
  name: pull
  annotations: { troupe.dev/restart-consumers: 'true' }
spec:
  source: { name: registry, namespace: platform }
  targets:
    - namespace: { name: shop }
    - namespaceSelector: { matchLabels: { ci: 'true' } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web, namespace: shop }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: web, image: web, envFrom: [{ secretRef: { name: registry } }] }] }
