# A CRD with one of each kind of constraint.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: boilers.$NS.example.com
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Boiler, plural: boilers}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size, mode]
            x-kubernetes-validations:
            - {rule: "!has(self.idle) || self.idle <= self.size", message: idle must not exceed size}
            - {rule: "self.limits.heat < 100"}
            properties:
              size: {type: integer, minimum: 1, maximum: 10}
              idle: {type: integer}
              ratio: {type: number, minimum: 0, exclusiveMinimum: true}
              step: {type: integer, multipleOf: 5}
              mode: {type: string, default: eco}
              fuel: {type: string, enum: [wood, pellets]}
              label: {type: string, pattern: "^[a-zé]+$", maxLength: 3}
              note: {type: string, nullable: true}
              lit: {type: boolean}
              since: {type: string, format: date-time}
              address: {type: string, format: ipv4}
              port: {x-kubernetes-int-or-string: true}
              limits: {type: object, default: {}, properties: {heat: {type: integer, default: 60}}}
              rooms: {type: object, maxProperties: 2, additionalProperties: {type: integer}}
              opaque: {type: object}
              extra:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties: {known: {type: object, properties: {a: {type: string}}}}
              template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              tags: {type: array, maxItems: 2, x-kubernetes-list-type: set, items: {type: string}}
              supply:
                type: object
                properties: {pipe: {type: string}, tank: {type: string}}
                oneOf: [{required: [pipe]}, {required: [tank]}]
              valves:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name, side]
                items:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, side: {type: string, default: left}}
