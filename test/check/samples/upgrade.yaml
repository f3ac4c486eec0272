apiVersion: example.com/v1
kind: App
metadata: { name: wiki }
spec: { image: wiki, version: '1.0' }
