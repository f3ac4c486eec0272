# Written by `npm run generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: troupe-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
