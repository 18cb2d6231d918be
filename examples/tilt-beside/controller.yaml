# Tilt's to deploy. In a real project, a docker_build would make its image.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
  namespace: beside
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
