# Generated from the models in crds/ by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: featuresets.ui.k8s.appscode.com
  labels:
    app.kubernetes.io/part-of: kubegraft
spec:
  group: ui.k8s.appscode.com
  scope: Cluster
  names:
    kind: FeatureSet
    listKind: FeatureSetList
    plural: featuresets
    singular: featureset
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Required
      type: boolean
      jsonPath: .spec.recommended
    - name: Enabled
      type: boolean
      jsonPath: .status.enabled
    - name: Ready
      type: boolean
      jsonPath: .status.ready
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Sums up the Features that name it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A group of Features. They join it through their own spec.featureSet.
            properties:
              title:
                description: The name to show to people.
                type: string
              description:
                description: What it is for.
                type: string
              icons:
                description: Images to show with it.
                items:
                  properties:
                    src:
                      description: 'The image''s URL, which may be a data: URL.'
                      type: string
                    size:
                      description: Its size in pixels, such as 32x32.
                      type: string
                    type:
                      description: Its media type.
                      type: string
                  required:
                  - src
                  type: object
                type: array
              recommended:
                description: Whether user interfaces should suggest it.
                type: boolean
              disabled:
                description: Tells user interfaces not to offer it.
                type: boolean
              requiredFeatures:
                description: Features that the RequirementsMet condition expects to be ready.
                items:
                  maxLength: 253
                  type: string
                maxItems: 256
                type: array
              chart:
                description: The chart with which other tools edit the set.
                properties:
                  name:
                    description: The chart's name.
                    type: string
                  version:
                    description: The chart's version.
                    type: string
                  sourceRef:
                    description: Where a chart comes from.
                    properties:
                      apiGroup:
                        description: The source's API group.
                        type: string
                      kind:
                        description: The source's kind, such as HelmRepository.
                        type: string
                      name:
                        description: The source's name.
                        type: string
                      namespace:
                        description: The source's namespace.
                        type: string
                    required:
                    - name
                    type: object
                required:
                - name
                - version
                - sourceRef
                type: object
            required:
            - title
            - description
            - chart
            type: object
          status:
            description: The sum of its members.
            properties:
              observedGeneration:
                description: The generation this status describes.
                type: integer
              conditions:
                description: Ready and RequirementsMet.
                items:
                  description: One aspect of the resource's state.
                  properties:
                    type:
                      description: Which aspect this is.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: A stable code for the cause.
                      type: string
                    message:
                      description: The cause and its cure, for people.
                      maxLength: 32768
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation this was judged from.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              note:
                description: Why it is not ready, in a fixed wording.
                type: string
              enabled:
                description: Whether any member is enabled.
                type: boolean
              ready:
                description: Whether every enabled member is ready. Absent if none is enabled.
                type: boolean
              features:
                description: Every member, by name.
                items:
                  properties:
                    name:
                      description: The Feature's name.
                      type: string
                    enabled:
                      description: Its status.enabled.
                      type: boolean
                    managed:
                      description: Its status.managed.
                      type: boolean
                    ready:
                      description: Its status.ready.
                      type: boolean
                  required:
                  - name
                  type: object
                type: array
              dependents:
                description: Who would be affected if this set were removed.
                properties:
                  featureSets:
                    description: The sets that rely on this one, by name.
                    items:
                      properties:
                        name:
                          description: The other set's name.
                          type: string
                        features:
                          description: Its enabled, managed Features that require a member of this set.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                type: object
            type: object
