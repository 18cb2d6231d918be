# Skaffold builds and deploys the controller. devapply applies what must come before it, and what must come after.
apiVersion: skaffold/v4beta14
kind: Config
metadata:
  name: reminders
build:
  artifacts:
    - image: reminder-controller
      context: controller
manifests:
  rawYaml:
    - controller/deployment.yaml
deploy:
  kubectl:
    hooks:
      before:
        # Nothing in base may need the controller, which Skaffold deploys only once this has returned.
        - host:
            command:
              - sh
              - -c
              - devapply apply base --prune --context "$SKAFFOLD_KUBE_CONTEXT"
      after:
        - host:
            command:
              - sh
              - -c
              - devapply apply resources --prune --observe controller/deployment.yaml --context "$SKAFFOLD_KUBE_CONTEXT"
