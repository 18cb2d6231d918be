# This file sorts first, so `kubectl apply -f .` fails on it with "no matches for kind", and on a second try with
# "failed calling webhook". devapply holds it until both would succeed. Edit the text and save.
apiVersion: web.example.com/v1
kind: Website
metadata:
  name: hello
  namespace: demo
spec:
  host: hello.example.com
  text: Hello from devapply
  image: busybox:1.37
