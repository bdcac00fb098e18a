# Generated from the models in crds/ by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: oapserverconfigs.operator.skywalking.apache.org
  labels:
    app.kubernetes.io/part-of: kubegraft
spec:
  group: operator.skywalking.apache.org
  scope: Namespaced
  names:
    kind: OAPServerConfig
    listKind: OAPServerConfigList
    plural: oapserverconfigs
    singular: oapserverconfig
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Version
      type: string
      jsonPath: .spec.version
      priority: 1
    - name: Instances
      type: string
      jsonPath: .status.desired
    - name: Running
      type: string
      jsonPath: .status.ready
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Gives variables and configuration files to OAPServers.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to add, and to which servers.
            properties:
              version:
                description: 'For the namespace''s OAPServers with this spec.version. Default: 9.5.0.'
                maxLength: 253
                type: string
              env:
                description: Variables. They override a server's own config.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 253
                      type: string
                    value:
                      description: Its value, passed on as written.
                      maxLength: 131072
                      type: string
                    valueFrom:
                      description: Where its value comes from instead.
                      properties:
                        secretKeyRef:
                          description: A key of a Secret.
                          properties:
                            name:
                              description: An object of this namespace.
                              maxLength: 253
                              type: string
                            optional:
                              description: Whether pods may start without it.
                              type: boolean
                            key:
                              description: The key whose value is wanted.
                              maxLength: 253
                              type: string
                          required:
                          - key
                          type: object
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          properties:
                            name:
                              description: An object of this namespace.
                              maxLength: 253
                              type: string
                            optional:
                              description: Whether pods may start without it.
                              type: boolean
                            key:
                              description: The key whose value is wanted.
                              maxLength: 253
                              type: string
                          required:
                          - key
                          type: object
                        fieldRef:
                          description: A field of the pod.
                          properties:
                            apiVersion:
                              description: 'The version in which fieldPath is written. Default: v1.'
                              maxLength: 253
                              type: string
                            fieldPath:
                              description: A field of the pod, such as status.podIP.
                              maxLength: 1024
                              type: string
                          required:
                          - fieldPath
                          type: object
                        resourceFieldRef:
                          description: A container's request or limit.
                          properties:
                            containerName:
                              description: 'The container to look at. Default: this one.'
                              maxLength: 253
                              type: string
                            resource:
                              description: Which amount, such as limits.memory.
                              maxLength: 253
                              type: string
                            divisor:
                              description: 'The unit to give it in. Default: 1.'
                              maxLength: 32
                              minimum: 0
                              pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:([KMGTPE]i|[numkMGTPE])|[eE]([-+]?[0-9]{1,2}))?$
                              x-kubernetes-int-or-string: true
                          required:
                          - resource
                          type: object
                        fileKeyRef:
                          description: A variable in a file, where the cluster supports that.
                          properties:
                            volumeName:
                              description: The volume that holds the file.
                              maxLength: 253
                              type: string
                            path:
                              description: The file's path inside it.
                              maxLength: 1024
                              type: string
                            key:
                              description: The variable to take from the file.
                              maxLength: 253
                              type: string
                            optional:
                              description: Whether pods may start without it.
                              type: boolean
                          required:
                          - volumeName
                          - path
                          - key
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 1024
                type: array
              file:
                description: Files, each of which takes the place of the image's.
                items:
                  properties:
                    name:
                      description: The file's name, such as alarm-settings.yml.
                      maxLength: 253
                      type: string
                    path:
                      description: 'Its folder in the container. Default: /skywalking/config.'
                      maxLength: 1024
                      type: string
                    data:
                      description: Its text. A change rolls the pods.
                      maxLength: 1000000
                      type: string
                  type: object
                maxItems: 256
                type: array
              labelSelector:
                description: Accepted for compatibility; ignored.
                maxLength: 4096
                type: string
              enableDynamicConfiguration:
                description: Accepted for compatibility; ignored.
                type: boolean
            type: object
          status:
            description: What the controller last observed.
            properties:
              observedGeneration:
                description: The generation this status describes.
                type: integer
              conditions:
                description: Ready.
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
              creationTime:
                description: When a controller first saw the resource.
                format: date-time
                type: string
              lastUpdateTime:
                description: When the Ready condition last changed.
                format: date-time
                type: string
              desired:
                description: How many instances the servers that it is for ask for.
                type: integer
              ready:
                description: How many of those are available with it.
                type: integer
            type: object
