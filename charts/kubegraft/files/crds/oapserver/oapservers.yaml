# Generated from the models in crds/ by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: oapservers.operator.skywalking.apache.org
  labels:
    app.kubernetes.io/part-of: kubegraft
spec:
  group: operator.skywalking.apache.org
  scope: Namespaced
  names:
    kind: OAPServer
    listKind: OAPServerList
    plural: oapservers
    singular: oapserver
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.instances
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Version
      type: string
      jsonPath: .spec.version
      priority: 1
    - name: Instances
      type: string
      jsonPath: .spec.instances
    - name: Running
      type: string
      jsonPath: .status.availableReplicas
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Address
      type: string
      jsonPath: .status.address
    - name: Image
      type: string
      jsonPath: .spec.image
      priority: 1
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Runs a cluster of Apache SkyWalking's OAP backend.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which OAP to run, and how.
            properties:
              version:
                description: The release to run. It chooses the image unless that is set.
                maxLength: 253
                type: string
              instances:
                description: 'How many pods to run. Default: 1.'
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              image:
                description: Runs instead of the official image for the version.
                maxLength: 1024
                type: string
              service:
                description: How the server is reached.
                properties:
                  template:
                    description: Settings of the Service.
                    properties:
                      type:
                        description: 'ClusterIP, NodePort or LoadBalancer. Default: ClusterIP.'
                        maxLength: 253
                        type: string
                      clusterIP:
                        description: Used when the Service is created.
                        maxLength: 64
                        type: string
                      loadBalancerIP:
                        description: The address to ask the provider for.
                        maxLength: 64
                        type: string
                      externalIPs:
                        description: Addresses at which nodes also accept its traffic.
                        items:
                          maxLength: 64
                          type: string
                        maxItems: 256
                        type: array
                      loadBalancerSourceRanges:
                        description: The networks that the load balancer admits.
                        items:
                          maxLength: 64
                          type: string
                        maxItems: 256
                        type: array
                    type: object
                  ingress:
                    description: An Ingress to the Service.
                    properties:
                      host:
                        description: The host name to serve. Without one there is no Ingress.
                        maxLength: 253
                        type: string
                      ingressClassName:
                        description: Left out, the cluster's default class.
                        maxLength: 253
                        type: string
                      annotations:
                        additionalProperties:
                          type: string
                        description: Put on the Ingress.
                        maxProperties: 256
                        type: object
                      tls:
                        description: Certificates for the host.
                        items:
                          properties:
                            hosts:
                              description: The names in the certificate.
                              items:
                                maxLength: 253
                                type: string
                              maxItems: 256
                              type: array
                            secretName:
                              description: The Secret that holds the certificate.
                              maxLength: 253
                              type: string
                          type: object
                        maxItems: 64
                        type: array
                    type: object
                  externalPorts:
                    description: Those of these ports to offer even if the Service is reached from outside. They have no login.
                    items:
                      enum:
                      - promql
                      - logql
                      - zipkin
                      - zipkin-query
                      type: string
                    maxItems: 4
                    type: array
                type: object
              resources:
                description: Of the container. The heap is three quarters of a memory limit, and 2 GiB without one.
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
              nodeSelector:
                additionalProperties:
                  maxLength: 253
                  type: string
                description: Labels that a node must have.
                maxProperties: 64
                type: object
              tolerations:
                description: Taints that the pods put up with.
                items:
                  properties:
                    key:
                      description: The taint's key. Empty, with Exists, matches every taint.
                      maxLength: 317
                      type: string
                    operator:
                      description: 'Equal or Exists. Default: Equal.'
                      maxLength: 253
                      type: string
                    value:
                      description: The taint's value, for Equal.
                      maxLength: 253
                      type: string
                    effect:
                      description: The taint's effect. Empty matches all.
                      maxLength: 253
                      type: string
                    tolerationSeconds:
                      description: How long a NoExecute taint is put up with.
                      type: integer
                  type: object
                maxItems: 64
                type: array
              imagePullSecrets:
                description: For pulling the image.
                items:
                  properties:
                    name:
                      description: A Secret of this namespace with registry credentials.
                      maxLength: 253
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
              podDisruptionBudget:
                description: With several instances, lets one be evicted at a time.
                properties:
                  enabled:
                    description: 'Set false if a budget of your own covers the pods. Default: true.'
                    type: boolean
                type: object
              config:
                description: Environment variables. They override the built-in ones. A new value in a source rolls the pods.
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
              envFrom:
                description: Secrets and ConfigMaps whose keys all become variables.
                items:
                  properties:
                    prefix:
                      description: Put before each key to make the variable's name.
                      maxLength: 253
                      type: string
                    secretRef:
                      description: A Secret. New values roll the pods.
                      properties:
                        name:
                          description: An object of this namespace.
                          maxLength: 253
                          type: string
                        optional:
                          description: Whether pods may start without it.
                          type: boolean
                      type: object
                    configMapRef:
                      description: A ConfigMap. New values roll the pods.
                      properties:
                        name:
                          description: An object of this namespace.
                          maxLength: 253
                          type: string
                        optional:
                          description: Whether pods may start without it.
                          type: boolean
                      type: object
                  type: object
                maxItems: 64
                type: array
              storage:
                description: Storage settings kept in another resource.
                properties:
                  name:
                    description: An SWCK Storage of this namespace.
                    maxLength: 253
                    type: string
                  injectstorage:
                    description: Accepted for compatibility; ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  credentialsVersion:
                    description: Accepted for compatibility; ignored.
                    maxLength: 253
                    type: string
                type: object
              startupTimeoutSeconds:
                description: 'How long a pod may take to start before it is restarted. Default: 600.'
                maximum: 86400
                minimum: 120
                type: integer
            required:
            - version
            type: object
          status:
            description: What the controller last observed.
            properties:
              observedGeneration:
                description: The generation this status describes.
                type: integer
              conditions:
                description: Ready, and the Deployment's own conditions.
                items:
                  description: Looser than the standard condition, since a Deployment's are copied as they are.
                  properties:
                    type:
                      description: Which aspect this is.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    reason:
                      description: A stable code for the cause.
                      type: string
                    message:
                      description: The cause and its cure, for people.
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation this was judged from.
                      type: integer
                    lastUpdateTime:
                      description: When the Deployment last confirmed it.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              warnings:
                description: Doubts about the spec that do not keep it from being applied.
                items:
                  properties:
                    reason:
                      description: A stable code.
                      type: string
                    message:
                      description: What may go wrong, and its cure.
                      type: string
                  required:
                  - reason
                  - message
                  type: object
                type: array
              replicas:
                description: How many pods there are.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              availableReplicas:
                description: How many of them are available.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              selector:
                description: Selects those pods, for autoscalers.
                type: string
              phase:
                description: The state in one word.
                enum:
                - Ready
                - Changing
                - Invalid
                type: string
              reason:
                description: The Ready condition's reason.
                type: string
              message:
                description: The Ready condition's message.
                type: string
              lastTime:
                description: When the phase last changed.
                format: date-time
                type: string
              address:
                description: The Service's host name, once it exists.
                type: string
            type: object
        required:
        - spec
