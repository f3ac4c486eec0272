apiVersion: v1
kind: ConfigMap
metadata: { name: settings }
data: { level: info }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations: { reloader.example.com/enabled: 'true' }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      containers: [{ name: app, image: 'web:1', envFrom: [{ configMapRef: { name: settings } }] }]
