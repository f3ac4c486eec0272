# Written by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: syncsecretdefinitions.access-manager.io
spec:
  group: access-manager.io
  names:
    kind: SyncSecretDefinition
    listKind: SyncSecretDefinitionList
    plural: syncsecretdefinitions
    singular: syncsecretdefinition
  scope: Cluster
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Copies
          type: integer
          jsonPath: .status.copies
        - name: Targets
          type: integer
          jsonPath: .status.targets
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          properties:
            spec:
              type: object
              required:
                - source
                - targets
              properties:
                paused:
                  type: boolean
                  default: false
                  description: Leaves every copy as it is.
                source:
                  type: object
                  required:
                    - name
                    - namespace
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
                  description: The Secret to copy.
                targets:
                  type: array
                  items:
                    type: object
                    properties:
                      namespace:
                        type: object
                        required:
                          - name
                        properties:
                          name:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                      namespaceSelector:
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            additionalProperties:
                              type: string
                          matchExpressions:
                            type: array
                            items:
                              type: object
                              required:
                                - key
                                - operator
                              properties:
                                key:
                                  type: string
                                operator:
                                  type: string
                                values:
                                  type: array
                                  items:
                                    type: string
                              x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  description: The namespaces that get a copy. Within one target, a selector wins over a name.
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                targets:
                  type: integer
                  description: Namespaces that should have a copy.
                copies:
                  type: integer
                  description: Those that have one.
                clashes:
                  type: array
                  items:
                    type: string
                  description: The first namespaces in which the name belongs to someone else's Secret.
                missingNamespaces:
                  type: array
                  items:
                    type: string
                  description: The first named namespaces that do not exist.
                observedGeneration:
                  type: integer
                conditions:
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                      lastTransitionTime:
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
