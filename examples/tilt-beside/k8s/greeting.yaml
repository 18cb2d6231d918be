# devapply holds this until the controller that Tilt deploys is Ready.
apiVersion: beside.example.com/v1
kind: Greeting
metadata:
  name: hello
  namespace: beside
spec:
  message: Hello from devapply
