apiVersion: example.com/v1
kind: Web
metadata: { name: shop }
spec: { image: 'shop:1', secret: login }
---
apiVersion: v1
kind: Secret
metadata: { name: login }
stringData: { password: first-password }
