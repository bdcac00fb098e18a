# Generated from the models in crds/ by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: features.ui.k8s.appscode.com
  labels:
    app.kubernetes.io/part-of: kubegraft
spec:
  group: ui.k8s.appscode.com
  scope: Cluster
  names:
    kind: Feature
    listKind: FeatureList
    plural: features
    singular: feature
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Enabled
      type: boolean
      jsonPath: .status.enabled
    - name: Managed
      type: boolean
      jsonPath: .status.managed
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
        description: Reports whether a piece of software is installed in the cluster, and whether it is ready.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to look for. Nothing is ever installed or removed.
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
              featureSet:
                description: The FeatureSet that it belongs to.
                maxLength: 253
                type: string
              featureBlock:
                description: A heading under which user interfaces show it.
                type: string
              featureExclusionGroup:
                description: Members of a set that share this name are rivals.
                maxLength: 253
                type: string
              disabled:
                description: Tells user interfaces not to offer it. The controller sets it while only a rival is enabled.
                type: boolean
              requirements:
                description: What a Feature with a release needs before it is ready.
                properties:
                  features:
                    description: Features that must be enabled.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 256
                    type: array
                type: object
              readinessChecks:
                description: How to tell that the Feature is installed and working.
                properties:
                  resources:
                    description: APIs that must be served.
                    items:
                      properties:
                        group:
                          description: The API group; empty for the core group.
                          maxLength: 253
                          type: string
                        version:
                          description: The API version, such as v1.
                          maxLength: 253
                          type: string
                        kind:
                          description: The kind, such as Deployment.
                          maxLength: 253
                          type: string
                      required:
                      - group
                      - version
                      - kind
                      type: object
                    maxItems: 100
                    type: array
                  workloads:
                    description: Objects that must exist and be ready, in any namespace.
                    items:
                      properties:
                        group:
                          description: The API group; empty for the core group.
                          maxLength: 253
                          type: string
                        version:
                          description: The API version, such as v1.
                          maxLength: 253
                          type: string
                        kind:
                          description: The kind, such as Deployment.
                          maxLength: 253
                          type: string
                        selector:
                          additionalProperties:
                            type: string
                          description: Labels that an object must all have. Empty selects every object of the kind.
                          maxProperties: 64
                          type: object
                        optional:
                          description: Names a group of alternatives, of which one is enough.
                          maxLength: 253
                          type: string
                      required:
                      - group
                      - version
                      - kind
                      - selector
                      type: object
                    maxItems: 100
                    type: array
                type: object
              chart:
                description: The chart with which other tools install the Feature.
                properties:
                  name:
                    description: The chart's name.
                    type: string
                  namespace:
                    description: The namespace to install it in.
                    type: string
                  createNamespace:
                    description: Whether to create that namespace.
                    type: boolean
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
                  valuesFiles:
                    description: Files of the chart to take values from.
                    items:
                      type: string
                    type: array
                required:
                - name
                - sourceRef
                type: object
              values:
                description: Values for the chart, kept for other tools.
                x-kubernetes-preserve-unknown-fields: true
              valuesFrom:
                description: More values for the chart, kept for other tools and never read.
                items:
                  properties:
                    kind:
                      description: The kind of object that holds the values.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    valuesKey:
                      description: The key to read.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must be letters, digits, '-', '.' and '_'
                        rule: self.matches(r'''^(?:[-._a-zA-Z0-9]*)$''')
                    targetPath:
                      description: Where in the values to put it.
                      maxLength: 250
                      type: string
                      x-kubernetes-validations:
                      - message: must be a path into the values, such as servers[0].port
                        rule: self.matches(r'''^(?:([-_./\\a-zA-Z0-9]|\[[0-9]{1,5}\])*)$''')
                    optional:
                      description: Whether the object may be missing.
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 256
                nullable: true
                type: array
            required:
            - title
            - description
            - featureSet
            type: object
          status:
            description: What the controller last observed.
            properties:
              observedGeneration:
                description: The generation this status describes.
                type: integer
              conditions:
                description: Ready and ReferencesResolved.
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
                description: Whether it has a release, or its checks find it.
                type: boolean
              managed:
                description: Whether it has a HelmRelease or an ArmadaChart. Absent unless it is enabled.
                type: boolean
              ready:
                description: Whether it works. Absent unless it is enabled.
                type: boolean
            type: object
