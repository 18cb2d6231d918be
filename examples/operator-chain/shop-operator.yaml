# The second operator. No manifest shows that it needs a Database of the first, so an annotation says so.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shops.chain.example.com
spec:
  group: chain.example.com
  scope: Namespaced
  names: {kind: Shop, plural: shops}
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
                title: {type: string}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop-operator
  namespace: chain
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shop-operator
  namespace: chain
rules:
  - apiGroups: [chain.example.com]
    resources: [shops]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shop-operator
  namespace: chain
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shop-operator}
subjects:
  - {kind: ServiceAccount, name: shop-operator, namespace: chain}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-operator
  namespace: chain
  annotations:
    config.kubernetes.io/depends-on: chain.example.com/namespaces/chain/Database/orders
spec:
  selector:
    matchLabels: {app: shop-operator}
  template:
    metadata:
      labels: {app: shop-operator}
    spec:
      serviceAccountName: shop-operator
      containers:
        - name: operator
          image: registry.k8s.io/kubectl:v1.34.0
          command: [kubectl, get, shops.chain.example.com, --watch, --show-labels]
          readinessProbe:
            exec:
              command: [kubectl, get, shops.chain.example.com]
            initialDelaySeconds: 2
            periodSeconds: 2
            timeoutSeconds: 2
