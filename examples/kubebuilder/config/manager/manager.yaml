apiVersion: v1
kind: Namespace
metadata:
  name: system
---
# kubectl stands in for the manager that you would build.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller-manager
  namespace: system
spec:
  selector:
    matchLabels: {control-plane: controller-manager}
  template:
    metadata:
      labels: {control-plane: controller-manager}
    spec:
      serviceAccountName: controller-manager
      containers:
        - name: manager
          image: registry.k8s.io/kubectl:v1.34.0
          command: [kubectl, get, guestbooks, --all-namespaces, --watch]
          readinessProbe:
            exec:
              command: [kubectl, get, guestbooks]
            initialDelaySeconds: 2
            periodSeconds: 2
            timeoutSeconds: 2
