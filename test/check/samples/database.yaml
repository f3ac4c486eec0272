apiVersion: example.com/v1
kind: Database
metadata: { name: orders, namespace: shop }
spec: { connections: 5 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  annotations: { example.com/database: orders }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: app, image: 'web:1' }] }
