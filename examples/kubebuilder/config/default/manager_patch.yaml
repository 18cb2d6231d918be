# It looks like a Deployment, but it is a patch, and is never applied by itself.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller-manager
  namespace: system
spec:
  template:
    spec:
      containers:
        - name: manager
          resources:
            limits: {memory: 128Mi}
