apiVersion: v1
kind: Secret
metadata: { name: fluent-bit-config, namespace: platform }
stringData: { fluent-bit.conf: "[OUTPUT]\n    Name stdout\n" }
---
apiVersion: fluentbit.fluent.io/v1alpha2
kind: FluentBit
metadata: { name: logs, namespace: platform }
spec: { image: fluent/fluent-bit, fluentBitConfigName: fluent-bit-config }
