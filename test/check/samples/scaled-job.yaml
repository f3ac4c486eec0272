apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: { name: reports, namespace: shop }
spec:
  jobTargetRef:
    template:
      spec: { restartPolicy: Never, containers: [{ name: reports, image: reports }] }
  triggers:
    - type: postgresql
      metadata: { query: SELECT count(*) FROM reports }
      authenticationRef: { name: login }
