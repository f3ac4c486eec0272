apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: orders, namespace: shop }
spec:
  scaleTargetRef: { name: worker }
  triggers:
    - type: redis
      metadata: { addressFromEnv: QUEUE, listName: orders }
      authenticationRef: { name: login }
