# Nothing names this as the controller of Websites. devapply infers that from its ClusterRole.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: website-operator
  namespace: website-system
spec:
  selector:
    matchLabels: {app: website-operator}
  template:
    metadata:
      labels: {app: website-operator}
    spec:
      serviceAccountName: website-operator
      containers:
        - name: operator
          # Tilt, Skaffold or --image puts the tag of a build here.
          image: website-operator
          imagePullPolicy: IfNotPresent
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: webhook, containerPort: 8443}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: webhook, path: /readyz}
            initialDelaySeconds: 2
            periodSeconds: 1
          securityContext:
            runAsUser: 65532
            allowPrivilegeEscalation: false
