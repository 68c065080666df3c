apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeaturereports.polydra.dev
spec:
  group: polydra.dev
  scope: Cluster
  names:
    kind: NodeFeatureReport
    plural: nodefeaturereports
    singular: nodefeaturereport
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The labels that the Node of the same name reports, for the controller to apply.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                labels:
                  type: object
                  maxProperties: 512
                  additionalProperties: {type: string, maxLength: 63}
