# Written by `npm run generate`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: troupe-operator-service-account-injector
rules:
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
      - troupe-webhooks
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
      - troupe-webhooks
    verbs:
      - get
      - list
      - watch
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: troupe-operator-service-account-injector
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: troupe-operator-service-account-injector
subjects:
  - kind: ServiceAccount
    name: troupe
    namespace: troupe-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: troupe-operator-service-account-injector
  namespace: troupe-system
rules:
  - apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - troupe-webhooks-tls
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: troupe-operator-service-account-injector
  namespace: troupe-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: troupe-operator-service-account-injector
subjects:
  - kind: ServiceAccount
    name: troupe
    namespace: troupe-system
---
apiVersion: v1
kind: Secret
metadata:
  name: troupe-webhooks-tls
  namespace: troupe-system
---
apiVersion: v1
kind: Service
metadata:
  name: troupe-webhooks
  namespace: troupe-system
spec:
  selector:
    troupe.dev/webhooks: troupe
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
      protocol: TCP
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: troupe-webhooks
  namespace: troupe-system
spec:
  podSelector:
    matchLabels:
      troupe.dev/webhooks: troupe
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
