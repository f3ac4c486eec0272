# Written by `npm run generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: troupe-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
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
---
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustertriggerauthentications.keda.sh
spec:
  group: keda.sh
  names:
    kind: ClusterTriggerAuthentication
    listKind: ClusterTriggerAuthenticationList
    plural: clustertriggerauthentications
    singular: clustertriggerauthentication
    shortNames:
      - cta
      - clustertriggerauth
  scope: Cluster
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fences.troupe.dev
spec:
  group: troupe.dev
  scope: Namespaced
  names:
    kind: Fence
    listKind: FenceList
    plural: fences
    singular: fence
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          properties:
            spec:
              type: object
              required:
                - floors
              properties:
                floors:
                  type: object
                  description: Each shard's lowest allowed epoch.
                  maxProperties: 2048
                  additionalProperties:
                    type: integer
                  x-kubernetes-validations:
                    - rule: oldSelf.all(shard, shard in self && self[shard] >= oldSelf[shard])
                      message: a floor only rises
