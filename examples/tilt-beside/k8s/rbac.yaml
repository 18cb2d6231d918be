apiVersion: v1
kind: Namespace
metadata:
  name: beside
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: greeter
  namespace: beside
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: greeter
  namespace: beside
rules:
  - apiGroups: [beside.example.com]
    resources: [greetings]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: greeter
  namespace: beside
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: greeter}
subjects:
  - {kind: ServiceAccount, name: greeter, namespace: beside}
