apiVersion: kubesphere.io/v1alpha1
kind: ServiceAccount
metadata: { name: deployer, namespace: shop }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: pipeline, namespace: shop }
spec:
  selector: { matchLabels: { app: pipeline } }
  template:
    metadata:
      labels: { app: pipeline }
      annotations: { kubesphere.io/serviceaccount-name: deployer }
    spec: { containers: [{ name: pipeline, image: pipeline }] }
