# Written by `npm run generate`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - resources.yaml
patches:
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/component=replica
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: NATS_PASSWORD
          valueFrom:
            secretKeyRef:
              name: troupe-nats
              key: password
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: TROUPE_NATS
          value: nats://troupe:$(NATS_PASSWORD)@troupe-nats:4222
