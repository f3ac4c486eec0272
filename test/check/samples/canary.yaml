apiVersion: example.com/v1
kind: Canary
metadata: { name: storefront, namespace: shop }
spec: { image: 'storefront:1', replicas: 4 }
