#!/bin/sh
# Prints a Namespace, and a web server for each name in the given file.
set -eu
shops=$(cat "$1")

printf 'apiVersion: v1\nkind: Namespace\nmetadata: {name: command-example}\n'
for shop in $shops; do
  cat <<END
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: $shop
  namespace: command-example
spec:
  selector:
    matchLabels: {app: $shop}
  template:
    metadata:
      labels: {app: $shop}
    spec:
      containers:
        - name: nginx
          image: nginx:1.28-alpine
          readinessProbe:
            httpGet: {path: /, port: 80}
END
done
