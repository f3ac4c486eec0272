# Written by `npm run generate`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: troupe-operator-request-header
  namespace: kube-system
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: troupe-operator-request-header
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: troupe-operator-request-header
subjects:
  - kind: ServiceAccount
    name: troupe
    namespace: troupe-system
