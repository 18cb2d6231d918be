# Manifests from a script. Run `devapply watch` in this folder, then add a line to shops.txt or remove one.
name: command-example
sources:
  - name: shops
    command: [sh, generate.sh, shops.txt]
    inputs: [generate.sh, shops.txt]
