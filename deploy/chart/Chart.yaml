# Written by `npm run generate`.
apiVersion: v2
name: kube-troupe
description: A Kubernetes controller runtime with an XState actor per object, shards by Lease and status on NATS
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
