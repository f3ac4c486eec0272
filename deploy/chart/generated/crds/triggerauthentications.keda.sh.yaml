# Written by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: triggerauthentications.keda.sh
spec:
  group: keda.sh
  names:
    kind: TriggerAuthentication
    listKind: TriggerAuthenticationList
    plural: triggerauthentications
    singular: triggerauthentication
    shortNames:
      - ta
      - triggerauth
  scope: Namespaced
  versions:
    - name: v1alpha1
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
              properties:
                podIdentity:
                  type: object
                  required:
                    - provider
                  properties:
                    provider:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
                env:
                  type: array
                  items:
                    type: object
                    required:
                      - parameter
                      - name
                    properties:
                      parameter:
                        type: string
                      name:
                        type: string
                      containerName:
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
                configMapTargetRef:
                  type: array
                  items:
                    type: object
                    required:
                      - parameter
                      - name
                      - key
                    properties:
                      parameter:
                        type: string
                      name:
                        type: string
                      key:
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
                secretTargetRef:
                  type: array
                  items:
                    type: object
                    required:
                      - parameter
                      - name
                      - key
                    properties:
                      parameter:
                        type: string
                      name:
                        type: string
                      key:
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
                hashiCorpVault:
                  type: object
                  required:
                    - address
                    - authentication
                    - secrets
                  properties:
                    address:
                      type: string
                    authentication:
                      type: string
                    namespace:
                      type: string
                    mount:
                      type: string
                    role:
                      type: string
                    credential:
                      type: object
                      properties:
                        token:
                          type: string
                        serviceAccount:
                          type: string
                        serviceAccountName:
                          type: string
                      x-kubernetes-preserve-unknown-fields: true
                    secrets:
                      type: array
                      items:
                        type: object
                        required:
                          - parameter
                          - path
                          - key
                        properties:
                          parameter:
                            type: string
                          path:
                            type: string
                          key:
                            type: string
                          type:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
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
