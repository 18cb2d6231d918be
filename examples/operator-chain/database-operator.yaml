# The first operator: kubectl, printing every Database as it changes. Its Role shows that it is their controller.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.chain.example.com
spec:
  group: chain.example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                engine: {type: string}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: database-operator
  namespace: chain
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: database-operator
  namespace: chain
rules:
  - apiGroups: [chain.example.com]
    resources: [databases]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: database-operator
  namespace: chain
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: database-operator}
subjects:
  - {kind: ServiceAccount, name: database-operator, namespace: chain}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: database-operator
  namespace: chain
spec:
  selector:
    matchLabels: {app: database-operator}
  template:
    metadata:
      labels: {app: database-operator}
    spec:
      serviceAccountName: database-operator
      containers:
        - name: operator
          image: registry.k8s.io/kubectl:v1.34.0
          command: [kubectl, get, databases.chain.example.com, --watch, --show-labels]
          readinessProbe:
            exec:
              command: [kubectl, get, databases.chain.example.com]
            initialDelaySeconds: 2
            periodSeconds: 2
            timeoutSeconds: 2
