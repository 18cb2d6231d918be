apiVersion: v1
kind: Service
metadata:
  name: website-operator
  namespace: website-system
spec:
  selector: {app: website-operator}
  ports:
    - {port: 443, targetPort: webhook}
---
# It fails closed: while the operator does not answer, no Website can be written.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: website-operator
webhooks:
  - name: websites.web.example.com
    failurePolicy: Fail
    sideEffects: None
    admissionReviewVersions: [v1]
    # The operator adds the caBundle.
    clientConfig:
      service: {namespace: website-system, name: website-operator, path: /validate}
    rules:
      - apiGroups: [web.example.com]
        apiVersions: [v1]
        resources: [websites]
        operations: [CREATE, UPDATE]
