# Makes the webhook's certificate inside the cluster, then writes its authority into the webhook's caBundle.
apiVersion: batch/v1
kind: Job
metadata:
  name: certificate
  namespace: chain
  annotations:
    config.kubernetes.io/depends-on: admissionregistration.k8s.io/MutatingWebhookConfiguration/chain-labeller
spec:
  template:
    spec:
      serviceAccountName: certificate
      restartPolicy: OnFailure
      initContainers:
        - name: create
          image: registry.k8s.io/ingress-nginx/kube-webhook-certgen:v1.6.9
          args: [create, --namespace=chain, --secret-name=labeller-tls, --host=labeller.chain.svc]
      containers:
        - name: patch
          image: registry.k8s.io/ingress-nginx/kube-webhook-certgen:v1.6.9
          args:
            - patch
            - --namespace=chain
            - --secret-name=labeller-tls
            - --webhook-name=chain-labeller
            - --patch-validating=false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: certificate
  namespace: chain
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: certificate
  namespace: chain
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: certificate
  namespace: chain
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: certificate}
subjects:
  - {kind: ServiceAccount, name: certificate, namespace: chain}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chain-certificate
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [chain-labeller]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chain-certificate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chain-certificate}
subjects:
  - {kind: ServiceAccount, name: certificate, namespace: chain}
