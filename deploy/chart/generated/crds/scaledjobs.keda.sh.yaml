# Written by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: scaledjobs.keda.sh
spec:
  group: keda.sh
  names:
    kind: ScaledJob
    listKind: ScaledJobList
    plural: scaledjobs
    singular: scaledjob
    shortNames:
      - sj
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
          properties:
            spec:
              type: object
              required:
                - jobTargetRef
                - triggers
              properties:
                jobTargetRef:
                  type: object
                  required:
                    - template
                  properties:
                    template:
                      type: object
                      properties:
                        metadata:
                          type: object
                          properties:
                            annotations:
                              type: object
                              additionalProperties:
                                type: string
                          x-kubernetes-preserve-unknown-fields: true
                        spec:
                          type: object
                          properties:
                            serviceAccountName:
                              type: string
                            serviceAccount:
                              type: string
                            containers:
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  envFrom:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        prefix:
                                          type: string
                                        configMapRef:
                                          type: object
                                          properties:
                                            name:
                                              type: string
                                            optional:
                                              type: boolean
                                          x-kubernetes-preserve-unknown-fields: true
                                        secretRef:
                                          type: object
                                          properties:
                                            name:
                                              type: string
                                            optional:
                                              type: boolean
                                          x-kubernetes-preserve-unknown-fields: true
                                      x-kubernetes-preserve-unknown-fields: true
                                  env:
                                    type: array
                                    items:
                                      type: object
                                      required:
                                        - name
                                      properties:
                                        name:
                                          type: string
                                        value:
                                          type: string
                                        valueFrom:
                                          type: object
                                          properties:
                                            configMapKeyRef:
                                              type: object
                                              required:
                                                - key
                                              properties:
                                                name:
                                                  type: string
                                                optional:
                                                  type: boolean
                                                key:
                                                  type: string
                                              x-kubernetes-preserve-unknown-fields: true
                                            secretKeyRef:
                                              type: object
                                              required:
                                                - key
                                              properties:
                                                name:
                                                  type: string
                                                optional:
                                                  type: boolean
                                                key:
                                                  type: string
                                              x-kubernetes-preserve-unknown-fields: true
                                          x-kubernetes-preserve-unknown-fields: true
                                      x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                envSourceContainerName:
                  type: string
                triggers:
                  type: array
                  items:
                    type: object
                    required:
                      - type
                    properties:
                      type:
                        type: string
                      name:
                        type: string
                      metadata:
                        type: object
                        additionalProperties:
                          type: string
                      authenticationRef:
                        type: object
                        required:
                          - name
                        properties:
                          name:
                            type: string
                          kind:
                            type: string
                            enum:
                              - TriggerAuthentication
                              - ClusterTriggerAuthentication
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
