# A Helm chart with values of its own. Run `devapply watch` in this folder, then edit values-dev.yaml or a template.
name: helm-example
sources:
  - namespace.yaml
  - chart: chart
    release: hello
    namespace: helm-example
    values: [values-dev.yaml]
