apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
  - apiGroups: [webapp.example.com]
    resources: [guestbooks]
    verbs: [get, list, watch]
