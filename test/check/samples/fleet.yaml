apiVersion: example.com/v1
kind: Fleet
metadata: { name: storefront, namespace: shop }
spec:
  image: 'storefront:1'
  waves:
    - clusters: { stage: staging }
    - { clusters: { stage: production }, approval: true }
---
apiVersion: v1
kind: Secret
metadata: { name: cluster-test, labels: { troupe.dev/cluster: test, stage: staging } }
---
apiVersion: v1
kind: Secret
metadata: { name: cluster-eu, labels: { troupe.dev/cluster: eu, stage: production } }
