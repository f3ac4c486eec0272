apiVersion: example.com/v1
kind: Shop
metadata: { name: corner }
spec: { unitPrice: 3 }
---
apiVersion: example.com/v1
kind: Order
metadata: { name: first }
spec: { shop: corner, quantity: 2 }
