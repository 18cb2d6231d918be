apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller
  namespace: reminders
spec:
  selector:
    matchLabels: {app: reminder-controller}
  template:
    metadata:
      labels: {app: reminder-controller}
    spec:
      serviceAccountName: controller
      containers:
        - name: controller
          # Skaffold puts the tag of its build here.
          image: reminder-controller
          readinessProbe:
            exec:
              command: [kubectl, get, reminders]
            periodSeconds: 2
            timeoutSeconds: 2
