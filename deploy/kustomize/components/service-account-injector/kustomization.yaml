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
        path: /spec/template/spec/containers/0/args/-
        value: --controllers=service-account-injector
      - op: add
        path: /spec/template/spec/containers/0/ports/-
        value:
          name: webhook
          containerPort: 9443
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
      - op: add
        path: /spec/template/metadata/annotations/traffic.sidecar.istio.io~1excludeInboundPorts
        value: "9443"
      - op: add
        path: /spec/template/metadata/labels/troupe.dev~1webhooks
        value: troupe
      - op: add
        path: /spec/minReadySeconds
        value: 30
  - target:
      kind: MutatingWebhookConfiguration
      name: troupe-webhooks
    patch: |
      - op: add
        path: /webhooks
        value:
          - name: service-account-injector.troupe.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: troupe-system
                name: troupe-webhooks
                path: /mutate/service-account-injector
                port: 443
            matchPolicy: Equivalent
            failurePolicy: Fail
            sideEffects: None
            timeoutSeconds: 10
            reinvocationPolicy: IfNeeded
          - name: service-account-injector.interim.troupe.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: troupe-system
                name: troupe-webhooks
                path: /mutate/service-account-injector
                port: 443
            matchPolicy: Equivalent
            failurePolicy: Ignore
            sideEffects: None
            timeoutSeconds: 10
            reinvocationPolicy: IfNeeded
            rules:
              - apiGroups:
                  - ""
                apiVersions:
                  - v1
                resources:
                  - pods
                operations:
                  - CREATE
                scope: Namespaced
            namespaceSelector: {}
            objectSelector: {}
            matchConditions:
              - name: names-an-account
                expression: has(object.metadata.annotations) &&
                  'kubesphere.io/serviceaccount-name' in object.metadata.annotations
              - name: troupe.dev/not-own-pod
                expression: '!(request.operation == "CREATE" && request.namespace ==
                  "troupe-system" && has(object.spec.serviceAccountName) &&
                  object.spec.serviceAccountName == "troupe")'
          - name: versions.customresourcedefinitions.troupe.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: troupe-system
                name: troupe-webhooks
                path: /mutate/versions.customresourcedefinitions
                port: 443
            matchPolicy: Equivalent
            failurePolicy: Ignore
            sideEffects: None
            timeoutSeconds: 5
            reinvocationPolicy: IfNeeded
            rules:
              - apiGroups:
                  - apiextensions.k8s.io
                apiVersions:
                  - v1
                resources:
                  - customresourcedefinitions
                operations:
                  - UPDATE
                scope: Cluster
            namespaceSelector: {}
            objectSelector: {}
            matchConditions:
              - name: converted-here
                expression: has(object.metadata.annotations) && "troupe.dev/converted-by" in
                  object.metadata.annotations &&
                  object.metadata.annotations["troupe.dev/converted-by"] ==
                  "troupe-system/troupe"
