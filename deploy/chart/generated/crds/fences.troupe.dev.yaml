# Written by `npm run generate`.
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
