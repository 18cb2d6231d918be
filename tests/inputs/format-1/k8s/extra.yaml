apiVersion: v1
kind: ServiceAccount
metadata: {name: elsewhere, namespace: kube-public}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: child
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: settings, uid: ""}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: adopted}
