namespace: guestbook-system
namePrefix: guestbook-
resources:
  - ../crd
  - ../rbac
  - ../manager
patches:
  - path: manager_patch.yaml
