# A chain of operators, in which each link waits for the one above it:
#
#   Job certificate        makes the Secret that the webhook's pod mounts
#   Deployment labeller    answers the webhook on Databases
#   Database orders        also waits for its controller, database-operator
#   Deployment shop-operator
#   Shop corner
#
# `devapply plan --offline examples/operator-chain` prints every edge, with its reason.
apiVersion: v1
kind: Namespace
metadata:
  name: chain
---
apiVersion: chain.example.com/v1
kind: Shop
metadata:
  name: corner
  namespace: chain
spec:
  title: The corner shop
---
apiVersion: chain.example.com/v1
kind: Database
metadata:
  name: orders
  namespace: chain
spec:
  engine: postgres
