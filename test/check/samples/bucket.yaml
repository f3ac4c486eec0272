apiVersion: example.com/v1
kind: Bucket
metadata: { name: photos }
spec: { credentials: aws }
---
apiVersion: v1
kind: Secret
metadata: { name: aws }
stringData: { accessKeyId: sample-id, secretAccessKey: sample-key }
