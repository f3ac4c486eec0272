# Written by `npm run generate`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: troupe
  namespace: troupe-system
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: troupe-leases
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
            name: troupe
            namespace: troupe-system
      resourceRules:
        - apiGroups:
            - coordination.k8s.io
          resources:
            - leases
          verbs:
            - "*"
          namespaces:
            - troupe-system
        - apiGroups:
            - troupe.dev
          resources:
            - fences
          verbs:
            - "*"
          namespaces:
            - troupe-system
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
            name: troupe.fence
            namespace: troupe-system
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: troupe-webhooks
  annotations:
    admissions.enforcer/disabled: "true"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: troupe-webhooks
  annotations:
    admissions.enforcer/disabled: "true"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: troupe.fence
  namespace: troupe-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: troupe-fence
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
      - troupe-tenures
    verbs:
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: troupe-fence
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: troupe-fence
subjects:
  - kind: ServiceAccount
    name: troupe.fence
    namespace: troupe-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: troupe-tenures
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: troupe-tenures
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: troupe-tenures
subjects:
  - kind: ServiceAccount
    name: troupe
    namespace: troupe-system
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: troupe-fence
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
      expression: request.userInfo.username == 'system:serviceaccount:troupe-system:troupe' && has(request.userInfo.extra) && 'troupe.dev/epoch' in request.userInfo.extra && request.userInfo.extra['troupe.dev/shard'][0] in params.spec.floors && int(request.userInfo.extra['troupe.dev/epoch'][0]) < params.spec.floors[request.userInfo.extra['troupe.dev/shard'][0]]
  validations:
    - expression: "false"
      reason: Forbidden
      message: "troupe.dev fence: this write belongs to an earlier owner of the shard"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: troupe-fence
spec:
  policyName: troupe-fence
  paramRef:
    name: troupe
    namespace: troupe-system
    parameterNotFoundAction: Allow
  validationActions:
    - Deny
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: troupe-operator
  namespace: troupe-system
rules:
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
  - apiGroups:
      - ""
    resources:
      - serviceaccounts
    resourceNames:
      - troupe
    verbs:
      - impersonate
  - apiGroups:
      - ""
    resources:
      - serviceaccounts
    resourceNames:
      - troupe.fence
    verbs:
      - impersonate
  - apiGroups:
      - troupe.dev
    resources:
      - fences
    resourceNames:
      - troupe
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: troupe-operator
  namespace: troupe-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: troupe-operator
subjects:
  - kind: ServiceAccount
    name: troupe
    namespace: troupe-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: troupe-operator
rules:
  - apiGroups:
      - rbac.authorization.k8s.io
    resources:
      - clusterroles
    resourceNames:
      - troupe-tenures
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
      - troupe-fence
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: troupe-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: troupe-operator
subjects:
  - kind: ServiceAccount
    name: troupe
    namespace: troupe-system
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: troupe
  namespace: troupe-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-troupe
      app.kubernetes.io/instance: troupe
      app.kubernetes.io/component: replica
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: troupe
  namespace: troupe-system
  labels:
    app.kubernetes.io/name: kube-troupe
    app.kubernetes.io/instance: troupe
    app.kubernetes.io/component: replica
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-troupe
      app.kubernetes.io/instance: troupe
      app.kubernetes.io/component: replica
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kube-troupe
        app.kubernetes.io/instance: troupe
        app.kubernetes.io/component: replica
      annotations:
        proxy.istio.io/config: '{"holdApplicationUntilProxyStarts":true,"terminationDrainDuration":"30s"}'
    spec:
      serviceAccountName: troupe
      terminationGracePeriodSeconds: 45
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys:
            - pod-template-hash
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: kube-troupe
              app.kubernetes.io/instance: troupe
              app.kubernetes.io/component: replica
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys:
            - pod-template-hash
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: kube-troupe
              app.kubernetes.io/instance: troupe
              app.kubernetes.io/component: replica
      containers:
        - name: troupe
          image: kube-troupe:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --group=troupe
            - --namespace=troupe-system
            - --lease-duration=10s
            - --log-level=info
          env:
            - name: TROUPE_HTTP_ADDR
              value: :8080
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
