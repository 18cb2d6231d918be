apiVersion: v1
kind: ServiceAccount
metadata:
  name: controller
  namespace: reminders
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: controller
  namespace: reminders
rules:
  - apiGroups: [skaffold.example.com]
    resources: [reminders]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: controller
  namespace: reminders
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: controller}
subjects:
  - {kind: ServiceAccount, name: controller, namespace: reminders}
