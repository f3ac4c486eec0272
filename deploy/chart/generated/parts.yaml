# Written by `npm run generate`.
controllers:
  secret-sync:
    sharded: true
    crds:
      - syncsecretdefinitions.access-manager.io
    rules:
      CLUSTER:
        - apiGroups:
            - access-manager.io
          resources:
            - syncsecretdefinitions
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - ""
          resources:
            - namespaces
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - apps
          resources:
            - deployments
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - statefulsets
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - replicasets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - access-manager.io
          resources:
            - syncsecretdefinitions/status
          verbs:
            - patch
      default:
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
    watchedRules:
      CLUSTER:
        - apiGroups:
            - access-manager.io
          resources:
            - syncsecretdefinitions
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - namespaces
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - access-manager.io
          resources:
            - syncsecretdefinitions/status
          verbs:
            - patch
      WATCHED:
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - apps
          resources:
            - deployments
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - statefulsets
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - replicasets
          verbs:
            - get
            - list
            - watch
      default:
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
    policyRules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - secrets
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - deployments
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - statefulsets
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - daemonsets
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - access-manager.io
        apiVersions:
          - "*"
        resources:
          - syncsecretdefinitions/status
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - events.k8s.io
        apiVersions:
          - "*"
        resources:
          - events
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
  service-account:
    sharded: true
    crds:
      - serviceaccounts.kubesphere.io
    rules:
      CLUSTER:
        - apiGroups:
            - kubesphere.io
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - ""
          resources:
            - pods
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - apps
          resources:
            - deployments
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - statefulsets
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - replicasets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - kubesphere.io
          resources:
            - serviceaccounts/status
          verbs:
            - patch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
        - apiGroups:
            - ""
          resources:
            - podtemplates
          verbs:
            - get
            - create
            - delete
    watchedRules:
      WATCHED:
        - apiGroups:
            - kubesphere.io
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - ""
          resources:
            - pods
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - apps
          resources:
            - deployments
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - statefulsets
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - apps
          resources:
            - replicasets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - kubesphere.io
          resources:
            - serviceaccounts/status
          verbs:
            - patch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
        - apiGroups:
            - ""
          resources:
            - podtemplates
          verbs:
            - get
            - create
            - delete
    policyRules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - secrets
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - kubesphere.io
        apiVersions:
          - "*"
        resources:
          - serviceaccounts
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - deployments
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - statefulsets
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - daemonsets
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - kubesphere.io
        apiVersions:
          - "*"
        resources:
          - serviceaccounts/status
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - events.k8s.io
        apiVersions:
          - "*"
        resources:
          - events
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
  service-account-injector:
    sharded: false
    crds:
      - serviceaccounts.kubesphere.io
    rules:
      CLUSTER:
        - apiGroups:
            - kubesphere.io
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - admissionregistration.k8s.io
          resources:
            - mutatingwebhookconfigurations
          resourceNames:
            - GROUP-webhooks
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - admissionregistration.k8s.io
          resources:
            - validatingwebhookconfigurations
          resourceNames:
            - GROUP-webhooks
          verbs:
            - get
            - list
            - watch
            - patch
      HOME:
        - apiGroups:
            - ""
          resources:
            - secrets
          resourceNames:
            - GROUP-webhooks-tls
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - discovery.k8s.io
          resources:
            - endpointslices
          verbs:
            - list
            - watch
        - apiGroups:
            - coordination.k8s.io
          resources:
            - leases
          verbs:
            - get
            - list
            - watch
            - create
            - update
            - patch
            - delete
    watchedRules:
      WATCHED:
        - apiGroups:
            - kubesphere.io
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
      HOME:
        - apiGroups:
            - ""
          resources:
            - secrets
          resourceNames:
            - GROUP-webhooks-tls
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - discovery.k8s.io
          resources:
            - endpointslices
          verbs:
            - list
            - watch
        - apiGroups:
            - coordination.k8s.io
          resources:
            - leases
          verbs:
            - get
            - list
            - watch
            - create
            - update
            - patch
            - delete
      CLUSTER:
        - apiGroups:
            - admissionregistration.k8s.io
          resources:
            - mutatingwebhookconfigurations
          resourceNames:
            - GROUP-webhooks
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - admissionregistration.k8s.io
          resources:
            - validatingwebhookconfigurations
          resourceNames:
            - GROUP-webhooks
          verbs:
            - get
            - list
            - watch
            - patch
    policyRules: []
    serving:
      - apiVersion: v1
        kind: Secret
        metadata:
          name: GROUP-webhooks-tls
          namespace: HOME
      - apiVersion: v1
        kind: Service
        metadata:
          name: GROUP-webhooks
          namespace: HOME
        spec:
          selector:
            troupe.dev/webhooks: GROUP
          ports:
            - name: webhook
              port: 443
              targetPort: webhook
              protocol: TCP
      - apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata:
          name: GROUP-webhooks
          namespace: HOME
        spec:
          podSelector:
            matchLabels:
              troupe.dev/webhooks: GROUP
          policyTypes:
            - Ingress
          ingress:
            - ports:
                - port: webhook
                  protocol: TCP
                - port: http
                  protocol: TCP
                - port: 15008
                  protocol: TCP
                - port: 15020
                  protocol: TCP
    configurations:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: MutatingWebhookConfiguration
        metadata:
          name: GROUP-webhooks
          annotations:
            admissions.enforcer/disabled: "true"
        webhooks:
          - name: service-account-injector.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
                path: /mutate/service-account-injector
                port: 443
            matchPolicy: Equivalent
            failurePolicy: Fail
            sideEffects: None
            timeoutSeconds: 10
            reinvocationPolicy: IfNeeded
          - name: service-account-injector.interim.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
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
                expression: has(object.metadata.annotations) && 'kubesphere.io/serviceaccount-name' in object.metadata.annotations
              - name: troupe.dev/not-own-pod
                expression: '!(request.operation == "CREATE" && request.namespace == "HOME" && has(object.spec.serviceAccountName) && object.spec.serviceAccountName == "GROUP")'
          - name: versions.customresourcedefinitions.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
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
                expression: has(object.metadata.annotations) && "troupe.dev/converted-by" in object.metadata.annotations && object.metadata.annotations["troupe.dev/converted-by"] == "HOME/GROUP"
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        metadata:
          name: GROUP-webhooks
          annotations:
            admissions.enforcer/disabled: "true"
    watchedConfigurations:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: MutatingWebhookConfiguration
        metadata:
          name: GROUP-webhooks
          annotations:
            admissions.enforcer/disabled: "true"
        webhooks:
          - name: service-account-injector.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
                path: /mutate/service-account-injector
                port: 443
            matchPolicy: Equivalent
            failurePolicy: Fail
            sideEffects: None
            timeoutSeconds: 10
            reinvocationPolicy: IfNeeded
          - name: service-account-injector.interim.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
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
            namespaceSelector:
              matchExpressions:
                - key: kubernetes.io/metadata.name
                  operator: In
                  values:
                    - WATCHED
            objectSelector: {}
            matchConditions:
              - name: names-an-account
                expression: has(object.metadata.annotations) && 'kubesphere.io/serviceaccount-name' in object.metadata.annotations
              - name: troupe.dev/not-own-pod
                expression: '!(request.operation == "CREATE" && request.namespace == "HOME" && has(object.spec.serviceAccountName) && object.spec.serviceAccountName == "GROUP")'
          - name: versions.customresourcedefinitions.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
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
                expression: has(object.metadata.annotations) && "troupe.dev/converted-by" in object.metadata.annotations && object.metadata.annotations["troupe.dev/converted-by"] == "HOME/GROUP"
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        metadata:
          name: GROUP-webhooks
          annotations:
            admissions.enforcer/disabled: "true"
  fluent-bit:
    sharded: true
    crds:
      - fluentbits.fluentbit.fluent.io
    rules:
      CLUSTER:
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - ""
          resources:
            - services
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - clusterroles
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - clusterrolebindings
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits/status
          verbs:
            - patch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
        - apiGroups:
            - ""
          resources:
            - podtemplates
          verbs:
            - get
            - create
            - delete
        - apiGroups:
            - ""
          resources:
            - pods
          verbs:
            - get
    watchedRules:
      WATCHED:
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - ""
          resources:
            - services
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits/status
          verbs:
            - patch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
        - apiGroups:
            - ""
          resources:
            - podtemplates
          verbs:
            - get
            - create
            - delete
      CLUSTER:
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - clusterroles
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - clusterrolebindings
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - ""
          resources:
            - pods
          verbs:
            - get
    policyRules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - serviceaccounts
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - daemonsets
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - services
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - rbac.authorization.k8s.io
        apiVersions:
          - "*"
        resources:
          - clusterroles
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - rbac.authorization.k8s.io
        apiVersions:
          - "*"
        resources:
          - clusterrolebindings
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - fluentbit.fluent.io
        apiVersions:
          - "*"
        resources:
          - fluentbits
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - fluentbit.fluent.io
        apiVersions:
          - "*"
        resources:
          - fluentbits/status
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - events.k8s.io
        apiVersions:
          - "*"
        resources:
          - events
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
  request-header:
    sharded: false
    crds: []
    rules:
      kube-system:
        - apiGroups:
            - ""
          resources:
            - configmaps
          resourceNames:
            - extension-apiserver-authentication
          verbs:
            - get
            - list
            - watch
    watchedRules:
      kube-system:
        - apiGroups:
            - ""
          resources:
            - configmaps
          resourceNames:
            - extension-apiserver-authentication
          verbs:
            - get
            - list
            - watch
    policyRules: []
  scaled-object:
    sharded: true
    crds:
      - scaledobjects.keda.sh
      - triggerauthentications.keda.sh
      - clustertriggerauthentications.keda.sh
    rules:
      CLUSTER:
        - apiGroups:
            - keda.sh
          resources:
            - scaledobjects
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - keda.sh
          resources:
            - triggerauthentications
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - keda.sh
          resources:
            - clustertriggerauthentications
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - configmaps
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - apps
          resources:
            - deployments
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - apps
          resources:
            - statefulsets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
    watchedRules:
      WATCHED:
        - apiGroups:
            - keda.sh
          resources:
            - scaledobjects
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - keda.sh
          resources:
            - triggerauthentications
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - configmaps
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - apps
          resources:
            - deployments
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - apps
          resources:
            - statefulsets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
      CLUSTER:
        - apiGroups:
            - keda.sh
          resources:
            - clustertriggerauthentications
          verbs:
            - get
            - list
            - watch
    policyRules:
      - apiGroups:
          - events.k8s.io
        apiVersions:
          - "*"
        resources:
          - events
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
  scaled-job:
    sharded: true
    crds:
      - scaledjobs.keda.sh
      - triggerauthentications.keda.sh
      - clustertriggerauthentications.keda.sh
    rules:
      CLUSTER:
        - apiGroups:
            - keda.sh
          resources:
            - scaledjobs
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - keda.sh
          resources:
            - triggerauthentications
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - keda.sh
          resources:
            - clustertriggerauthentications
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - configmaps
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
    watchedRules:
      WATCHED:
        - apiGroups:
            - keda.sh
          resources:
            - scaledjobs
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - keda.sh
          resources:
            - triggerauthentications
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - configmaps
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
      CLUSTER:
        - apiGroups:
            - keda.sh
          resources:
            - clustertriggerauthentications
          verbs:
            - get
            - list
            - watch
    policyRules:
      - apiGroups:
          - events.k8s.io
        apiVersions:
          - "*"
        resources:
          - events
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
  fluent-bit+namespaced:
    sharded: true
    crds:
      - fluentbits.fluentbit.fluent.io
    rules:
      CLUSTER:
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - ""
          resources:
            - services
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - roles
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - rolebindings
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits/status
          verbs:
            - patch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
        - apiGroups:
            - ""
          resources:
            - podtemplates
          verbs:
            - get
            - create
            - delete
        - apiGroups:
            - ""
          resources:
            - pods
          verbs:
            - get
    watchedRules:
      WATCHED:
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - ""
          resources:
            - services
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - roles
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - rolebindings
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits/status
          verbs:
            - patch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
        - apiGroups:
            - ""
          resources:
            - podtemplates
          verbs:
            - get
            - create
            - delete
        - apiGroups:
            - ""
          resources:
            - pods
          verbs:
            - get
    policyRules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - serviceaccounts
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - daemonsets
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - services
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - rbac.authorization.k8s.io
        apiVersions:
          - "*"
        resources:
          - roles
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - rbac.authorization.k8s.io
        apiVersions:
          - "*"
        resources:
          - rolebindings
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - fluentbit.fluent.io
        apiVersions:
          - "*"
        resources:
          - fluentbits
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - fluentbit.fluent.io
        apiVersions:
          - "*"
        resources:
          - fluentbits/status
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - events.k8s.io
        apiVersions:
          - "*"
        resources:
          - events
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
  fluent-bit+escalate:
    sharded: true
    crds:
      - fluentbits.fluentbit.fluent.io
    rules:
      CLUSTER:
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - ""
          resources:
            - services
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - clusterroles
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
            - escalate
            - bind
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - clusterrolebindings
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits/status
          verbs:
            - patch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
        - apiGroups:
            - ""
          resources:
            - podtemplates
          verbs:
            - get
            - create
            - delete
        - apiGroups:
            - ""
          resources:
            - pods
          verbs:
            - get
    watchedRules:
      WATCHED:
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - ""
          resources:
            - services
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits/status
          verbs:
            - patch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
        - apiGroups:
            - ""
          resources:
            - podtemplates
          verbs:
            - get
            - create
            - delete
      CLUSTER:
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - clusterroles
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
            - escalate
            - bind
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - clusterrolebindings
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - ""
          resources:
            - pods
          verbs:
            - get
    policyRules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - serviceaccounts
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - daemonsets
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - services
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - rbac.authorization.k8s.io
        apiVersions:
          - "*"
        resources:
          - clusterroles
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - rbac.authorization.k8s.io
        apiVersions:
          - "*"
        resources:
          - clusterrolebindings
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - fluentbit.fluent.io
        apiVersions:
          - "*"
        resources:
          - fluentbits
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - fluentbit.fluent.io
        apiVersions:
          - "*"
        resources:
          - fluentbits/status
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - events.k8s.io
        apiVersions:
          - "*"
        resources:
          - events
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
  fluent-bit+namespaced+escalate:
    sharded: true
    crds:
      - fluentbits.fluentbit.fluent.io
    rules:
      CLUSTER:
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - ""
          resources:
            - services
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - roles
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
            - escalate
            - bind
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - rolebindings
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits/status
          verbs:
            - patch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
        - apiGroups:
            - ""
          resources:
            - podtemplates
          verbs:
            - get
            - create
            - delete
        - apiGroups:
            - ""
          resources:
            - pods
          verbs:
            - get
    watchedRules:
      WATCHED:
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - ""
          resources:
            - services
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - roles
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
            - escalate
            - bind
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - rolebindings
          verbs:
            - get
            - list
            - watch
            - create
            - patch
            - delete
        - apiGroups:
            - fluentbit.fluent.io
          resources:
            - fluentbits/status
          verbs:
            - patch
        - apiGroups:
            - events.k8s.io
          resources:
            - events
          verbs:
            - get
            - create
            - patch
        - apiGroups:
            - ""
          resources:
            - podtemplates
          verbs:
            - get
            - create
            - delete
        - apiGroups:
            - ""
          resources:
            - pods
          verbs:
            - get
    policyRules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - serviceaccounts
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - daemonsets
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - services
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - rbac.authorization.k8s.io
        apiVersions:
          - "*"
        resources:
          - roles
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - rbac.authorization.k8s.io
        apiVersions:
          - "*"
        resources:
          - rolebindings
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - fluentbit.fluent.io
        apiVersions:
          - "*"
        resources:
          - fluentbits
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - fluentbit.fluent.io
        apiVersions:
          - "*"
        resources:
          - fluentbits/status
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
      - apiGroups:
          - events.k8s.io
        apiVersions:
          - "*"
        resources:
          - events
        operations:
          - CREATE
          - UPDATE
          - DELETE
        scope: "*"
  service-account-injector+certSecret:
    sharded: false
    crds:
      - serviceaccounts.kubesphere.io
    rules:
      CLUSTER:
        - apiGroups:
            - kubesphere.io
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - admissionregistration.k8s.io
          resources:
            - mutatingwebhookconfigurations
          resourceNames:
            - GROUP-webhooks
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - admissionregistration.k8s.io
          resources:
            - validatingwebhookconfigurations
          resourceNames:
            - GROUP-webhooks
          verbs:
            - get
            - list
            - watch
            - patch
      HOME:
        - apiGroups:
            - ""
          resources:
            - secrets
          resourceNames:
            - CERT_SECRET
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - discovery.k8s.io
          resources:
            - endpointslices
          verbs:
            - list
            - watch
        - apiGroups:
            - coordination.k8s.io
          resources:
            - leases
          verbs:
            - get
            - list
            - watch
            - create
            - update
            - patch
            - delete
    watchedRules:
      WATCHED:
        - apiGroups:
            - kubesphere.io
          resources:
            - serviceaccounts
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - ""
          resources:
            - secrets
          verbs:
            - get
            - list
            - watch
      HOME:
        - apiGroups:
            - ""
          resources:
            - secrets
          resourceNames:
            - CERT_SECRET
          verbs:
            - get
            - list
            - watch
        - apiGroups:
            - discovery.k8s.io
          resources:
            - endpointslices
          verbs:
            - list
            - watch
        - apiGroups:
            - coordination.k8s.io
          resources:
            - leases
          verbs:
            - get
            - list
            - watch
            - create
            - update
            - patch
            - delete
      CLUSTER:
        - apiGroups:
            - admissionregistration.k8s.io
          resources:
            - mutatingwebhookconfigurations
          resourceNames:
            - GROUP-webhooks
          verbs:
            - get
            - list
            - watch
            - patch
        - apiGroups:
            - admissionregistration.k8s.io
          resources:
            - validatingwebhookconfigurations
          resourceNames:
            - GROUP-webhooks
          verbs:
            - get
            - list
            - watch
            - patch
    policyRules: []
    serving:
      - apiVersion: v1
        kind: Service
        metadata:
          name: GROUP-webhooks
          namespace: HOME
        spec:
          selector:
            troupe.dev/webhooks: GROUP
          ports:
            - name: webhook
              port: 443
              targetPort: webhook
              protocol: TCP
      - apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata:
          name: GROUP-webhooks
          namespace: HOME
        spec:
          podSelector:
            matchLabels:
              troupe.dev/webhooks: GROUP
          policyTypes:
            - Ingress
          ingress:
            - ports:
                - port: webhook
                  protocol: TCP
                - port: http
                  protocol: TCP
                - port: 15008
                  protocol: TCP
                - port: 15020
                  protocol: TCP
    configurations:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: MutatingWebhookConfiguration
        metadata:
          name: GROUP-webhooks
          annotations:
            admissions.enforcer/disabled: "true"
        webhooks:
          - name: service-account-injector.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
                path: /mutate/service-account-injector
                port: 443
            matchPolicy: Equivalent
            failurePolicy: Fail
            sideEffects: None
            timeoutSeconds: 10
            reinvocationPolicy: IfNeeded
          - name: service-account-injector.interim.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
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
                expression: has(object.metadata.annotations) && 'kubesphere.io/serviceaccount-name' in object.metadata.annotations
              - name: troupe.dev/not-own-pod
                expression: '!(request.operation == "CREATE" && request.namespace == "HOME" && has(object.spec.serviceAccountName) && object.spec.serviceAccountName == "GROUP")'
          - name: versions.customresourcedefinitions.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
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
                expression: has(object.metadata.annotations) && "troupe.dev/converted-by" in object.metadata.annotations && object.metadata.annotations["troupe.dev/converted-by"] == "HOME/GROUP"
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        metadata:
          name: GROUP-webhooks
          annotations:
            admissions.enforcer/disabled: "true"
    watchedConfigurations:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: MutatingWebhookConfiguration
        metadata:
          name: GROUP-webhooks
          annotations:
            admissions.enforcer/disabled: "true"
        webhooks:
          - name: service-account-injector.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
                path: /mutate/service-account-injector
                port: 443
            matchPolicy: Equivalent
            failurePolicy: Fail
            sideEffects: None
            timeoutSeconds: 10
            reinvocationPolicy: IfNeeded
          - name: service-account-injector.interim.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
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
            namespaceSelector:
              matchExpressions:
                - key: kubernetes.io/metadata.name
                  operator: In
                  values:
                    - WATCHED
            objectSelector: {}
            matchConditions:
              - name: names-an-account
                expression: has(object.metadata.annotations) && 'kubesphere.io/serviceaccount-name' in object.metadata.annotations
              - name: troupe.dev/not-own-pod
                expression: '!(request.operation == "CREATE" && request.namespace == "HOME" && has(object.spec.serviceAccountName) && object.spec.serviceAccountName == "GROUP")'
          - name: versions.customresourcedefinitions.GROUP.troupe.dev
            admissionReviewVersions:
              - v1
            clientConfig:
              service:
                namespace: HOME
                name: GROUP-webhooks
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
                expression: has(object.metadata.annotations) && "troupe.dev/converted-by" in object.metadata.annotations && object.metadata.annotations["troupe.dev/converted-by"] == "HOME/GROUP"
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        metadata:
          name: GROUP-webhooks
          annotations:
            admissions.enforcer/disabled: "true"
configurations:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: GROUP-webhooks
      annotations:
        admissions.enforcer/disabled: "true"
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: GROUP-webhooks
      annotations:
        admissions.enforcer/disabled: "true"
leases:
  rules:
    HOME:
      - apiGroups:
          - coordination.k8s.io
        resources:
          - leases
        verbs:
          - get
          - list
          - watch
          - create
          - update
          - patch
          - delete
  objects:
    - apiVersion: flowcontrol.apiserver.k8s.io/v1
      kind: FlowSchema
      metadata:
        name: GROUP-leases
      spec:
        priorityLevelConfiguration:
          name: leader-election
        matchingPrecedence: 200
        distinguisherMethod:
          type: ByUser
        rules:
          - subjects:
              - kind: ServiceAccount
                serviceAccount:
                  name: GROUP
                  namespace: HOME
            resourceRules:
              - apiGroups:
                  - coordination.k8s.io
                resources:
                  - leases
                verbs:
                  - "*"
                namespaces:
                  - HOME
              - apiGroups:
                  - troupe.dev
                resources:
                  - fences
                verbs:
                  - "*"
                namespaces:
                  - HOME
              - apiGroups:
                  - rbac.authorization.k8s.io
                resources:
                  - clusterroles
                verbs:
                  - get
                clusterScope: true
                namespaces:
                  - "*"
          - subjects:
              - kind: ServiceAccount
                serviceAccount:
                  name: GROUP.fence
                  namespace: HOME
            resourceRules:
              - apiGroups:
                  - rbac.authorization.k8s.io
                resources:
                  - clusterroles
                verbs:
                  - patch
                clusterScope: true
                namespaces:
                  - "*"
fence:
  crds:
    - fences.troupe.dev
  rules:
    HOME:
      - apiGroups:
          - ""
        resources:
          - serviceaccounts
        resourceNames:
          - GROUP
        verbs:
          - impersonate
      - apiGroups:
          - ""
        resources:
          - serviceaccounts
        resourceNames:
          - GROUP.fence
        verbs:
          - impersonate
      - apiGroups:
          - troupe.dev
        resources:
          - fences
        resourceNames:
          - GROUP
        verbs:
          - get
          - list
          - watch
          - patch
      - apiGroups:
          - troupe.dev
        resources:
          - fences
        verbs:
          - create
    CLUSTER:
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - clusterroles
        resourceNames:
          - GROUP-tenures
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - authentication.k8s.io
        resources:
          - userextras/troupe.dev/shard
          - userextras/troupe.dev/epoch
        verbs:
          - impersonate
      - apiGroups:
          - admissionregistration.k8s.io
        resources:
          - validatingadmissionpolicies
          - validatingadmissionpolicybindings
        resourceNames:
          - GROUP-fence
        verbs:
          - get
          - list
          - watch
  objects:
    - apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: GROUP.fence
        namespace: HOME
      automountServiceAccountToken: false
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        name: GROUP-fence
      rules:
        - apiGroups:
            - authentication.k8s.io
          resources:
            - userextras/troupe.dev/tenure
          verbs:
            - impersonate
        - apiGroups:
            - rbac.authorization.k8s.io
          resources:
            - clusterroles
          resourceNames:
            - GROUP-tenures
          verbs:
            - patch
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        name: GROUP-fence
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: GROUP-fence
      subjects:
        - kind: ServiceAccount
          name: GROUP.fence
          namespace: HOME
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        name: GROUP-tenures
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        name: GROUP-tenures
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: GROUP-tenures
      subjects:
        - kind: ServiceAccount
          name: GROUP
          namespace: HOME
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicy
      metadata:
        name: GROUP-fence
      spec:
        failurePolicy: Ignore
        paramKind:
          apiVersion: troupe.dev/v1
          kind: Fence
        matchConstraints:
          matchPolicy: Exact
          namespaceSelector: {}
          objectSelector: {}
          resourceRules:
            - apiGroups:
                - troupe.dev
              apiVersions:
                - "*"
              resources:
                - fences
              operations:
                - CREATE
                - UPDATE
                - DELETE
              scope: "*"
        matchConditions:
          - name: from-an-earlier-owner
            expression: request.userInfo.username == 'system:serviceaccount:HOME:GROUP' && has(request.userInfo.extra) && 'troupe.dev/epoch' in request.userInfo.extra && request.userInfo.extra['troupe.dev/shard'][0] in params.spec.floors && int(request.userInfo.extra['troupe.dev/epoch'][0]) < params.spec.floors[request.userInfo.extra['troupe.dev/shard'][0]]
        validations:
          - expression: "false"
            reason: Forbidden
            message: "troupe.dev fence: this write belongs to an earlier owner of the shard"
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicyBinding
      metadata:
        name: GROUP-fence
      spec:
        policyName: GROUP-fence
        paramRef:
          name: GROUP
          namespace: HOME
          parameterNotFoundAction: Allow
        validationActions:
          - Deny
