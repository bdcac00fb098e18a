# Generated from the models in crds/ by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: swagents.operator.skywalking.apache.org
  labels:
    app.kubernetes.io/part-of: kubegraft
spec:
  group: operator.skywalking.apache.org
  scope: Namespaced
  names:
    kind: SwAgent
    listKind: SwAgentList
    plural: swagents
    singular: swagent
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
    - name: Pods
      type: integer
      jsonPath: .status.pods
    - name: Injected
      type: integer
      jsonPath: .status.injectedPods
    - name: Backend
      type: string
      jsonPath: .status.backend
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Says how pods that ask for Apache SkyWalking's Java agent get it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which of those pods it is for, and what they get.
            properties:
              selector:
                additionalProperties:
                  maxLength: 253
                  type: string
                description: Labels that a pod must have as well. Values match in any letter case.
                maxProperties: 64
                type: object
              containerMatcher:
                description: 'Found in the names of the containers to inject. Default: all.'
                maxLength: 1024
                type: string
              javaSidecar:
                description: The init container that copies the agent into the pod.
                properties:
                  name:
                    description: 'The init container''s name. Default: inject-skywalking-agent.'
                    maxLength: 253
                    type: string
                  image:
                    description: 'Default: apache/skywalking-java-agent:8.16.0-java8.'
                    maxLength: 1024
                    type: string
                  command:
                    description: With args, copies the agent into the shared volume.
                    items:
                      maxLength: 16384
                      type: string
                    maxItems: 64
                    type: array
                  args:
                    description: Without a command, they are given to sh.
                    items:
                      maxLength: 16384
                      type: string
                    maxItems: 64
                    type: array
                  resources:
                    description: 'Default: those of the first container that gets the agent.'
                    properties:
                      requests:
                        description: What the scheduler sets aside.
                        properties:
                          cpu:
                            description: Cores, such as 100m.
                            maxLength: 32
                            minimum: 0
                            pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:([KMGTPE]i|[numkMGTPE])|[eE]([-+]?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          memory:
                            description: Bytes, such as 64Mi.
                            maxLength: 32
                            minimum: 0
                            pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:([KMGTPE]i|[numkMGTPE])|[eE]([-+]?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            description: Bytes of local disk, such as 1Gi.
                            maxLength: 32
                            minimum: 0
                            pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:([KMGTPE]i|[numkMGTPE])|[eE]([-+]?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                        type: object
                      limits:
                        description: The most that may be used.
                        properties:
                          cpu:
                            description: Cores, such as 100m.
                            maxLength: 32
                            minimum: 0
                            pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:([KMGTPE]i|[numkMGTPE])|[eE]([-+]?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          memory:
                            description: Bytes, such as 64Mi.
                            maxLength: 32
                            minimum: 0
                            pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:([KMGTPE]i|[numkMGTPE])|[eE]([-+]?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            description: Bytes of local disk, such as 1Gi.
                            maxLength: 32
                            minimum: 0
                            pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:([KMGTPE]i|[numkMGTPE])|[eE]([-+]?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .requests
                      message: the cpu request must not be above its limit
                      rule: '!has(self.requests) || !has(self.limits) || !has(self.requests.cpu) || !has(self.limits.cpu) || !quantity(string(self.requests.cpu)).isGreaterThan(quantity(string(self.limits.cpu)))'
                    - fieldPath: .requests
                      message: the memory request must not be above its limit
                      rule: '!has(self.requests) || !has(self.limits) || !has(self.requests.memory) || !has(self.limits.memory) || !quantity(string(self.requests.memory)).isGreaterThan(quantity(string(self.limits.memory)))'
                    - fieldPath: .requests
                      message: the ephemeral-storage request must not be above its limit
                      rule: '!has(self.requests) || !has(self.limits) || !has(self.requests.ephemeral__dash__storage) || !has(self.limits.ephemeral__dash__storage) || !quantity(string(self.requests.ephemeral__dash__storage)).isGreaterThan(quantity(string(self.limits.ephemeral__dash__storage)))'
                  env:
                    description: For the application's containers, unless they set the same name.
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
                    maxItems: 256
                    type: array
                type: object
              sharedVolumeName:
                description: 'The volume that it is copied to. Default: sky-agent.'
                maxLength: 253
                type: string
              optionalPlugins:
                description: Patterns for jars in optional-plugins.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 64
                type: array
              optionalReporterPlugins:
                description: Patterns for jars in optional-reporter-plugins.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 64
                type: array
              bootstrapPlugins:
                description: Patterns for jars in bootstrap-plugins.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 64
                type: array
              oapServer:
                description: 'The backend to report to. Default: the namespace''s only OAPServer.'
                properties:
                  name:
                    description: An OAPServer's name.
                    maxLength: 253
                    type: string
                  namespace:
                    description: 'Default: this one.'
                    maxLength: 253
                    type: string
                required:
                - name
                type: object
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
              backend:
                description: The address that is filled in for pods that have none of their own.
                type: string
              pods:
                description: How many running or pending pods it is for.
                type: integer
              injectedPods:
                description: How many of those have its current settings.
                type: integer
              heldBack:
                description: Workloads whose new pods start without the agent.
                items:
                  properties:
                    workload:
                      description: As Kind/name.
                      type: string
                    revision:
                      description: The digest of the settings with which a pod of it could not start.
                      type: string
                    pod:
                      description: That pod.
                      type: string
                    reason:
                      description: A stable code for the cause.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    until:
                      description: Set once that pod has gone or ended.
                      format: date-time
                      type: string
                  required:
                  - workload
                  - revision
                  - pod
                  - reason
                  - message
                  type: object
                type: array
            type: object
