# A webhook that gives every Database the label added-label=yes. It fails closed, so Databases wait for its backend.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: chain-labeller
webhooks:
  - name: labeller.chain.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    rules:
      - apiGroups: [chain.example.com]
        apiVersions: [v1]
        resources: [databases]
        operations: [CREATE, UPDATE]
    clientConfig:
      service: {namespace: chain, name: labeller, path: /add-label}
---
apiVersion: v1
kind: Service
metadata:
  name: labeller
  namespace: chain
spec:
  selector: {app: labeller}
  ports:
    - {port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: labeller
  namespace: chain
spec:
  selector:
    matchLabels: {app: labeller}
  template:
    metadata:
      labels: {app: labeller}
    spec:
      containers:
        - name: webhook
          image: registry.k8s.io/e2e-test-images/agnhost:2.53
          args: [webhook, --port=8443, --tls-cert-file=/tls/cert, --tls-private-key-file=/tls/key]
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 8443, path: /readyz}
            initialDelaySeconds: 4
            periodSeconds: 2
      volumes:
        - name: tls
          secret: {secretName: labeller-tls}
