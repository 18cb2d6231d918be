# Each line that ends in "lost" must get a warning, and no other.
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata:
  name: widgets.$NS.k8s.io
spec:
  group: $NS.k8s.io # lost
  version: v1
  names: {kind: Widget, plural: widgets}
  description: misplaced # lost
  validation:
    openAPIV3Schema:
      $schema: draft-04 # lost
      additionalProperties: true
      required: [spec]
      properties:
        kind: {description: untyped}
        metadata:
          description: only prose
          required: [labels] # lost
          properties:
            name: {maxLength: 8}
            labels: {type: object} # lost
        spec:
          properties:
            size: {minimum: 1}
            list: {type: array}
            ports: {type: array, items: {properties: {port: {type: integer}}}}
            tags: {type: array, uniqueItems: true, items: {type: string}}
            rows: {type: array, uniqueItems: true, items: {type: object}} # lost
            pair: {type: array, items: [{type: string}, {type: integer}]} # lost
            port: {anyOf: [{type: string}, {type: integer}]}
            word: {type: string, pattern: "^(?!x)"} # lost
            link: {$ref: "#/definitions/link"} # lost
            free: {type: object, additionalProperties: true}
            counts: {type: object, additionalProperties: {properties: {count: {type: integer}}}}
            mixed:
              type: object
              properties: {known: {type: integer}}
              additionalProperties: {type: string} # lost
            either:
              oneOf: # lost
              - {type: boolean} # lost
              - {type: string, maxLength: 2} # lost
            other:
              not: # lost
                type: string # lost
            source:
              type: object
              oneOf:
              - {required: [git], description: a repository, properties: {git: {minLength: 2}}}
              - {required: [image]}
              allOf:
              - properties: {depth: {type: integer}}
            keyed:
              type: array
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [name] # lost
              items: {type: object, properties: {name: {type: string}}}
            template:
              x-kubernetes-embedded-resource: true
              properties: {metadata: {}, kind: {}}
