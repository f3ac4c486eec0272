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
  name: fluentbits.fluentbit.fluent.io
spec:
  group: fluentbit.fluent.io
  names:
    kind: FluentBit
    listKind: FluentBitList
    plural: fluentbits
    singular: fluentbit
    shortNames:
      - fb
  scope: Namespaced
  versions:
    - name: v1alpha2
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
              properties:
                image:
                  type: string
                fluentBitConfigName:
                  type: string
                affinity:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                annotations:
                  type: object
                  additionalProperties:
                    type: string
                args:
                  type: array
                  items:
                    type: string
                command:
                  type: array
                  items:
                    type: string
                containerLogRealPath:
                  type: string
                containerSecurityContext:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                disableLogVolumes:
                  type: boolean
                disableService:
                  type: boolean
                dnsPolicy:
                  type: string
                envVars:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
                hostAliases:
                  type: array
                  items:
                    type: object
                    required:
                      - ip
                    properties:
                      ip:
                        type: string
                      hostnames:
                        type: array
                        items:
                          type: string
                    x-kubernetes-preserve-unknown-fields: true
                hostNetwork:
                  type: boolean
                imagePullPolicy:
                  type: string
                imagePullSecrets:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
                initContainers:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                      env:
                        type: array
                        items:
                          type: object
                          required:
                            - name
                          properties:
                            name:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                internalMountPropagation:
                  type: string
                  enum:
                    - None
                    - HostToContainer
                    - Bidirectional
                labels:
                  type: object
                  additionalProperties:
                    type: string
                livenessProbe:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                metricsPort:
                  type: integer
                nodeSelector:
                  type: object
                  additionalProperties:
                    type: string
                ports:
                  type: array
                  items:
                    type: object
                    required:
                      - containerPort
                    properties:
                      containerPort:
                        type: integer
                      name:
                        type: string
                      protocol:
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
                positionDB:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                priorityClassName:
                  type: string
                rbacRules:
                  type: array
                  items:
                    type: object
                    required:
                      - verbs
                    properties:
                      apiGroups:
                        type: array
                        items:
                          type: string
                      resources:
                        type: array
                        items:
                          type: string
                      resourceNames:
                        type: array
                        items:
                          type: string
                      nonResourceURLs:
                        type: array
                        items:
                          type: string
                      verbs:
                        type: array
                        items:
                          type: string
                    x-kubernetes-preserve-unknown-fields: true
                readinessProbe:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                resources:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                runtimeClassName:
                  type: string
                schedulerName:
                  type: string
                secrets:
                  type: array
                  items:
                    type: string
                securityContext:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                service:
                  type: object
                  properties:
                    name:
                      type: string
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                  x-kubernetes-preserve-unknown-fields: true
                serviceAccountAnnotations:
                  type: object
                  additionalProperties:
                    type: string
                terminationGracePeriodSeconds:
                  type: integer
                tolerations:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                volumes:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
                volumesMounts:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - mountPath
                    properties:
                      name:
                        type: string
                      mountPath:
                        type: string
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
