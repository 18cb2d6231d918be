# This file sorts first, so `kubectl apply -f .` fails on it with "no matches for kind".
# devapply holds it until the CRD is Established and the controller is Ready. Edit the message and save.
apiVersion: quickstart.example.com/v1
kind: Greeting
metadata:
  name: hello
  namespace: quickstart
spec:
  message: Hello from devapply
