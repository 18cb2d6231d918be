# The smallest controller there is: kubectl, printing every Greeting as it changes.
# Nothing here names it as the controller. devapply infers that from the Role.
apiVersion: v1
kind: Namespace
metadata:
  name: quickstart
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: greeter
  namespace: quickstart
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: greeter
  namespace: quickstart
rules:
  - apiGroups: [quickstart.example.com]
    resources: [greetings]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: greeter
  namespace: quickstart
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: greeter}
subjects:
  - {kind: ServiceAccount, name: greeter, namespace: quickstart}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
  namespace: quickstart
spec:
  selector:
    matchLabels: {app: greeter}
  template:
    metadata:
      labels: {app: greeter}
    spec:
      serviceAccountName: greeter
      containers:
        - name: greeter
          image: registry.k8s.io/kubectl:v1.34.0
          command: [kubectl, get, greetings, --watch]
          readinessProbe:
            exec:
              command: [kubectl, get, greetings]
            initialDelaySeconds: 4
            periodSeconds: 2
            timeoutSeconds: 2
