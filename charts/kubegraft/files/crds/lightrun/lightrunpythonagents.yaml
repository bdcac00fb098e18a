# Generated from the models in crds/ by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lightrunpythonagents.agents.lightrun.com
  labels:
    app.kubernetes.io/part-of: kubegraft
spec:
  group: agents.lightrun.com
  scope: Namespaced
  names:
    kind: LightrunPythonAgent
    listKind: LightrunPythonAgentList
    plural: lightrunpythonagents
    singular: lightrunpythonagent
    shortNames:
    - lrpa
  versions:
  - name: v1beta
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Workload
      type: string
      jsonPath: .spec.workloadName
    - name: Type
      type: string
      jsonPath: .spec.workloadType
    - name: Status
      type: string
      jsonPath: .status.workloadStatus
    - name: Matched
      type: integer
      jsonPath: .status.matched
    - name: Injected
      type: integer
      jsonPath: .status.injected
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Rolled out
      type: string
      jsonPath: .status.conditions[?(@.type=="RolledOut")].status
      priority: 1
    - name: Deployment
      type: string
      jsonPath: .spec.deploymentName
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Adds the Lightrun Python agent to workloads of its namespace as they are admitted. The namespace needs the label lightrun.com/injection=enabled.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which workloads get the agent, and how it is set up.
            properties:
              workloadName:
                description: The workload to inject. Needs workloadType.
                maxLength: 253
                type: string
              workloadType:
                description: The kind of workloadName. Beside workloadSelector, the only kind to select.
                enum:
                - Deployment
                - StatefulSet
                - DaemonSet
                - CronJob
                type: string
              deploymentName:
                description: The older way to name a Deployment. Prefer workloadName.
                maxLength: 253
                type: string
              workloadSelector:
                description: Injects every workload of this namespace whose own labels match; {} matches them all. An agent that names a workload comes before one that selects it.
                properties:
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a label value: letters, digits, ''-'', ''_'' and ''.'''
                        rule: self.matches(r'''^(?:([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?)$''')
                    description: Labels that must all be present.
                    maxProperties: 64
                    type: object
                  matchExpressions:
                    description: Tests that must all pass.
                    items:
                      properties:
                        key:
                          description: The label to look at.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key, such as app or example.com/team
                            rule: self.matches(r'''^(?:([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$''')
                        operator:
                          description: How to test it.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be a label value: letters, digits, ''-'', ''_'' and ''.'''
                              rule: self.matches(r'''^(?:([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?)$''')
                          maxItems: 64
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 32
                    type: array
                type: object
              podSelector:
                description: Injects every pod whose labels match as it is created, whoever owns it; {} matches them all. No owner is changed, and running pods stay as they are unless rollout.restartPods is set.
                properties:
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a label value: letters, digits, ''-'', ''_'' and ''.'''
                        rule: self.matches(r'''^(?:([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?)$''')
                    description: Labels that must all be present.
                    maxProperties: 64
                    type: object
                  matchExpressions:
                    description: Tests that must all pass.
                    items:
                      properties:
                        key:
                          description: The label to look at.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key, such as app or example.com/team
                            rule: self.matches(r'''^(?:([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$''')
                        operator:
                          description: How to test it.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be a label value: letters, digits, ''-'', ''_'' and ''.'''
                              rule: self.matches(r'''^(?:([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?)$''')
                          maxItems: 64
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 32
                    type: array
                type: object
              containerSelector:
                description: Names of the containers to inject, or shell patterns such as *-service. One match is enough. Left out, the pod's default container, as kubectl picks it.
                items:
                  maxLength: 253
                  type: string
                maxItems: 256
                minItems: 1
                type: array
              priority:
                description: 'Of rivals for a workload, the highest gets it. Default: 0.'
                maximum: 1000000
                minimum: -1000000
                type: integer
              initContainer:
                description: The installer, which copies the agent into each pod.
                properties:
                  image:
                    description: The image that holds the agent. It must suit the application's libc and processor.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must be an image reference, without spaces
                      rule: self.matches(r'''^(?:\S+)$''')
                  imagePullPolicy:
                    description: When the image is pulled. Left out, Kubernetes decides from the tag.
                    enum:
                    - ''
                    - Always
                    - IfNotPresent
                    - Never
                    type: string
                  imagePullSecrets:
                    description: Added to the pod's own, and removed again with the agent. In a template that has none they hide those of its ServiceAccount, so list these too.
                    items:
                      properties:
                        name:
                          description: A Secret of the pod's namespace.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be an object''s name: lower-case letters, digits, ''-'' and ''.'''
                            rule: self.matches(r'''^(?:[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$''')
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                  sharedVolumeName:
                    description: 'A name for the emptyDir that carries the agent. The pod must not use it already. Default: lightrun-agent for Java, lightrun-agent-node for Node.js and lightrun-agent-python for Python.'
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: must be lower-case letters, digits and '-', starting and ending with a letter or digit
                      rule: self.matches(r'''^(?:[a-z0-9]([-a-z0-9]*[a-z0-9])?)$''')
                  sharedVolumeMountPath:
                    description: 'Where the selected containers see that volume. Default: /lightrun for Java, /lightrun-node for Node.js and /lightrun-python for Python.'
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must be a folder such as /lightrun, without spaces, quotes or '='
                      rule: self.matches(r'''^(?:[^\s=\x22\x27]*[^\s=\x22\x27/]/*)$''')
                  resources:
                    description: Left out, the installer asks for the same as the first selected container.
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
                  securityContext:
                    description: Set field by field over the installer's default, which meets Pod Security 'restricted'.
                    properties:
                      runAsUser:
                        description: The user ID to run as.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      runAsGroup:
                        description: The group ID to run as.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      runAsNonRoot:
                        description: Whether the kubelet refuses to run it as root.
                        type: boolean
                      readOnlyRootFilesystem:
                        description: Whether the image is mounted read-only.
                        type: boolean
                      allowPrivilegeEscalation:
                        description: Whether setuid programs take effect.
                        type: boolean
                      privileged:
                        description: May only be false, for policies that want it spelt out.
                        type: boolean
                      capabilities:
                        description: Linux capabilities.
                        properties:
                          add:
                            description: Capabilities to grant.
                            items:
                              maxLength: 64
                              type: string
                              x-kubernetes-validations:
                              - message: must be a capability's name, such as NET_RAW
                                rule: self.matches(r'''^(?:[A-Za-z_]+)$''')
                            maxItems: 64
                            type: array
                          drop:
                            description: Capabilities to take away.
                            items:
                              maxLength: 64
                              type: string
                              x-kubernetes-validations:
                              - message: must be a capability's name, such as NET_RAW
                                rule: self.matches(r'''^(?:[A-Za-z_]+)$''')
                            maxItems: 64
                            type: array
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .add
                          message: must not hold CAP_SYS_ADMIN, which Kubernetes refuses without privilege escalation
                          rule: '!has(self.add) || !(''CAP_SYS_ADMIN'' in self.add)'
                      seccompProfile:
                        description: The system call filter.
                        properties:
                          type:
                            description: Which profile applies.
                            enum:
                            - RuntimeDefault
                            - Localhost
                            - Unconfined
                            type: string
                          localhostProfile:
                            description: The profile's file, below the kubelet's seccomp folder.
                            maxLength: 1024
                            type: string
                            x-kubernetes-validations:
                            - message: must be a relative path without '..', such as profiles/audit.json
                              rule: self.matches(r'''^(?:\w[-\w.]*(/\w[-\w.]*)*)$''')
                        required:
                        - type
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .localhostProfile
                          message: must be set for the type Localhost, and for no other
                          rule: (self.type == 'Localhost') == has(self.localhostProfile)
                      seLinuxOptions:
                        description: The SELinux context.
                        properties:
                          user:
                            description: The SELinux user.
                            maxLength: 253
                            type: string
                          role:
                            description: The SELinux role.
                            maxLength: 253
                            type: string
                          type:
                            description: The SELinux type.
                            maxLength: 253
                            type: string
                          level:
                            description: The SELinux level.
                            maxLength: 253
                            type: string
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .privileged
                      message: must be false or left out
                      rule: '!has(self.privileged) || !self.privileged'
                    - fieldPath: .runAsUser
                      message: cannot be 0 while runAsNonRoot is true
                      rule: '!has(self.runAsUser) || self.runAsUser != 0 || !has(self.runAsNonRoot) || !self.runAsNonRoot'
                required:
                - image
                type: object
                x-kubernetes-validations:
                - fieldPath: .sharedVolumeName
                  message: lightrunagent-config and lightrun-secret are the installer's other volumes; choose another name
                  rule: '!has(self.sharedVolumeName) || !(self.sharedVolumeName in [''lightrunagent-config'', ''lightrun-secret''])'
              secretName:
                description: A Secret of this namespace with the keys lightrun_key and pinned_cert_hash. Changing their values rolls the pods.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be an object''s name: lower-case letters, digits, ''-'' and ''.'''
                  rule: self.matches(r'''^(?:[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$''')
              serverHostname:
                description: The Lightrun server's host, with a port if needed, and without https://.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be a host and optional port, such as app.lightrun.com: no scheme, spaces, ''&'', ''|'' or backslash'
                  rule: self.matches(r'''^(?:[^\s&|\\/]+(/[^\s&|\\/]+)*/?)$''')
              agentEnvVarName:
                description: The variable that loads the agent. A literal value is kept. For Java the default is _JAVA_OPTIONS, which does not hide the JAVA_TOOL_OPTIONS that an image sets. Node.js has only NODE_OPTIONS, and Python only PYTHONPATH.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be a variable's name, such as JAVA_TOOL_OPTIONS
                  rule: self.matches(r'''^(?:[-_A-Za-z][-._A-Za-z0-9]*)$''')
              agentEnvVarFallback:
                description: 'Where that variable comes through valueFrom, or may come through envFrom, Java''s argument goes into _JAVA_OPTIONS or JDK_JAVA_OPTIONS. PYTHONPATH refers to the value from envFrom. Set false to leave such workloads uninjected. Default: true.'
                type: boolean
              agentTags:
                description: Tags under which the agent registers.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 256
                type: array
              agentTagTemplates:
                description: More tags, in which {name}, {namespace}, {kind} and {labels.KEY} stand for each workload's. A tag whose label a workload lacks is left out.
                items:
                  maxLength: 256
                  type: string
                  x-kubernetes-validations:
                  - message: may have braces only around name, namespace, kind or labels.KEY, as in team-{labels.team}
                    rule: self.matches(r'''^(?:([^{}]|\{(name|namespace|kind|labels\.[-./\w]+)\})*)$''')
                maxItems: 16
                type: array
              agentName:
                description: The name Lightrun shows. Left out, the pod's name.
                maxLength: 1024
                type: string
              agentNameTemplate:
                description: The name Lightrun shows, with the same placeholders. Where a label is lacking, agentName is.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: may have braces only around name, namespace, kind or labels.KEY, as in team-{labels.team}
                  rule: self.matches(r'''^(?:([^{}]|\{(name|namespace|kind|labels\.[-./\w]+)\})*)$''')
              agentConfig:
                additionalProperties:
                  maxLength: 16384
                  type: string
                  x-kubernetes-validations:
                  - message: must be one line; a line break would start a new setting
                    rule: self.matches(r'''^(?:[^\r\n]*[\r\n]*)$''')
                description: The agent's own settings, which override its defaults.
                maxProperties: 200
                type: object
              agentCliFlags:
                description: Options for the Java agent, placed after '=' in the -agentpath argument.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: must hold no spaces or unpaired quotes, which would split the JVM argument; separate flags with commas
                  rule: self.matches(r'''^(?:([^\s\x22\x27]|\x22[^\s\x22]*\x22|\x27[^\s\x27]*\x27)*)$''')
              useSecretsAsMountedFiles:
                description: True hands the installer the credentials as files, false as variables, which images built before July 2025 need. Left out, the mode in use is kept; a new agent starts with files, or with variables if it uses deploymentName.
                type: boolean
              enabled:
                description: 'Set false to remove the agent from its workloads. Default: true.'
                type: boolean
              rollout:
                description: How a change reaches running workloads.
                properties:
                  strategy:
                    description: Paced restarts one healthy workload first, then a few at a time. OnNextDeploy restarts nothing, and leaves the change to your own deploys. Immediate restarts all at once. The chart sets the default.
                    enum:
                    - Paced
                    - OnNextDeploy
                    - Immediate
                    type: string
                  maxConcurrent:
                    description: Lowers the cluster's limit on workloads that roll at once, for this agent.
                    maximum: 10000
                    minimum: 1
                    type: integer
                  paused:
                    description: Starts no further step. Failing workloads are still withdrawn.
                    type: boolean
                  soak:
                    description: 'How long the first workload must stay ready. Default: 10s.'
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration, such as 30s, 10m or 1h30m
                      rule: self.matches(r'''^(?:([0-9]{1,9}[dhms]){1,4})$''')
                  timeout:
                    description: 'How long the new pods of one workload may take. Default: 10m.'
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration, such as 30s, 10m or 1h30m
                      rule: self.matches(r'''^(?:([0-9]{1,9}[dhms]){1,4})$''')
                  withdraw:
                    description: 'Set false to halt on a failure, but leave the workload as it is. Default: true.'
                    type: boolean
                  restartPods:
                    description: 'Under podSelector, restarts the Deployments, StatefulSets, DaemonSets and Argo Rollouts whose pods lack the agent, have an old one, or should lose it. Default: false.'
                    type: boolean
                type: object
                x-kubernetes-validations:
                - fieldPath: .timeout
                  message: must be at least 1s
                  rule: '!has(self.timeout) || self.timeout.matches(''[1-9]'')'
              imageEnvVarValue:
                description: The NODE_OPTIONS or PYTHONPATH that the containers' image sets, or an empty string if it sets none. It is kept in each container that does not declare that variable. Not for Java.
                maxLength: 4096
                type: string
                x-kubernetes-validations:
                - message: must be one line
                  rule: self.matches(r'''^(?:[^\r\n]*)$''')
              ignoreEnvFrom:
                description: Set true if no envFrom source of the selected containers sets that variable. Without it, a Node.js container that has envFrom and does not declare NODE_OPTIONS is skipped. Not for Java.
                type: boolean
              caCertificates:
                description: The private CA of the Lightrun server, in PEM form. The pin still holds. Not for Java.
                maxLength: 16384
                type: string
                x-kubernetes-validations:
                - message: must be certificates in PEM form, each from BEGIN to END CERTIFICATE, and no more
                  rule: self.matches(r'''^(?:\s*(-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----\s*)*)$''')
              proxyUrl:
                description: The HTTP proxy through which the agent reaches the server. Not for Java.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: must be http://HOST:PORT, without a user or a password, which every pod template would show
                  rule: self.matches(r'''^(?:(http://[-._A-Za-z0-9]+:[0-9]{1,5}/?)?)$''')
            required:
            - initContainer
            - secretName
            - serverHostname
            type: object
            x-kubernetes-validations:
            - fieldPath: .workloadName
              message: set workloadName and workloadType, or deploymentName, or workloadSelector, or podSelector
              rule: ((has(self.workloadName) && size(self.workloadName) > 0) && has(self.workloadType)) || (has(self.deploymentName) && size(self.deploymentName) > 0) || has(self.workloadSelector) || has(self.podSelector)
            - fieldPath: .podSelector
              message: cannot be combined with workloadName, workloadType, deploymentName or workloadSelector; remove one
              rule: '!has(self.podSelector) || !((has(self.workloadName) && size(self.workloadName) > 0) || (has(self.deploymentName) && size(self.deploymentName) > 0) || has(self.workloadType) || has(self.workloadSelector))'
            - fieldPath: .workloadSelector
              message: cannot be combined with workloadName or deploymentName; remove one
              rule: '!has(self.workloadSelector) || !((has(self.workloadName) && size(self.workloadName) > 0) || (has(self.deploymentName) && size(self.deploymentName) > 0))'
            - fieldPath: .deploymentName
              message: names another workload than workloadName and workloadType do; remove it
              rule: '!(has(self.deploymentName) && size(self.deploymentName) > 0) || !((has(self.workloadName) && size(self.workloadName) > 0) && has(self.workloadType)) || (self.workloadType == ''Deployment'' && self.workloadName == self.deploymentName)'
            - fieldPath: .agentConfig
              message: a key must be one line; a line break would start a new setting
              rule: '!has(self.agentConfig) || self.agentConfig.all(key, !key.contains(''\n'') && !key.contains(''\r''))'
            - fieldPath: .agentConfig
              message: must be at most 1040000 bytes together with agentTags, to fit a ConfigMap; shorten it
              rule: 'false || !has(self.agentConfig) || [self.agentConfig.map(key, size(bytes(key)) + size(bytes(self.agentConfig[key]))) + (has(self.agentTags) ? self.agentTags.map(tag, size(bytes(tag))) : [])].all(sizes, sizes.sum() <= 1040000)'
            - fieldPath: .agentConfig
              message: must be at most 32768 bytes together with agentTags, since with podSelector or a template every pod carries it; shorten it
              rule: '!(has(self.podSelector) || (has(self.agentTagTemplates) && size(self.agentTagTemplates) > 0) || (has(self.agentNameTemplate) && size(self.agentNameTemplate) > 0)) || !has(self.agentConfig) || [self.agentConfig.map(key, size(bytes(key)) + size(bytes(self.agentConfig[key]))) + (has(self.agentTags) ? self.agentTags.map(tag, size(bytes(tag))) : [])].all(sizes, sizes.sum() <= 32768)'
            - fieldPath: .agentEnvVarName
              message: must be PYTHONPATH for Python; leave it out
              rule: '!(has(self.agentEnvVarName) && size(self.agentEnvVarName) > 0) || self.agentEnvVarName == ''PYTHONPATH'''
            - fieldPath: .agentCliFlags
              message: has no effect on the Python agent; put its settings in agentConfig
              rule: '!(has(self.agentCliFlags) && size(self.agentCliFlags) > 0)'
            - fieldPath: .initContainer
              message: sharedVolumeMountPath goes into PYTHONPATH, so it must start with '/' and hold only letters, digits, '-', '.', '_' and '/'
              rule: '!has(self.initContainer.sharedVolumeMountPath) || self.initContainer.sharedVolumeMountPath.matches(''^/[-._/A-Za-z0-9]+$'')'
          status:
            description: What the controller last observed.
            properties:
              observedGeneration:
                description: The generation this status describes.
                type: integer
              conditions:
                description: Ready, RolledOut, ReconcileFailed and ReconcileProgressing.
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
              matched:
                description: How many workloads the agent names or selects.
                type: integer
              injected:
                description: How many of them carry it, in any revision.
                type: integer
              updated:
                description: How many have the current revision in their template.
                type: integer
              waiting:
                description: How many have yet to get a change, or to lose the agent.
                type: integer
              withdrawn:
                description: How many had it taken back, because their pods failed.
                type: integer
              unreachable:
                description: How many owners have matching pods, but no template that kubegraft can inject.
                type: integer
              rollout:
                description: Failures and refusals of the current revision.
                properties:
                  revision:
                    description: A digest of the spec and the key, without enabled and rollout.
                    type: string
                  failures:
                    description: While there are any, the rollout is halted. At most 10.
                    items:
                      description: Evidence against a revision. It outlives the pod that gave it.
                      properties:
                        reason:
                          description: A stable code for what went wrong.
                          type: string
                        message:
                          description: What went wrong, for people.
                          type: string
                        workload:
                          description: As Kind/name, after its namespace for a cluster agent. Empty if the evidence is other agents'.
                          type: string
                        pod:
                          description: The pod that failed.
                          type: string
                        container:
                          description: Its container that failed.
                          type: string
                        exitCode:
                          description: How that container last exited.
                          type: integer
                        lastState:
                          description: The kubelet's word for it, such as Error or OOMKilled.
                          type: string
                        time:
                          description: When the controller found it.
                          format: date-time
                          type: string
                      required:
                      - reason
                      - message
                      type: object
                    type: array
                  refused:
                    description: Workloads, or under podSelector namespaces, whose pods are refused because of the agent.
                    items:
                      type: string
                    type: array
                  heldBack:
                    description: Owners whose injected pods kept failing. Their new pods get no agent. At most 100.
                    items:
                      description: Evidence against a revision. It outlives the pod that gave it.
                      properties:
                        reason:
                          description: A stable code for what went wrong.
                          type: string
                        message:
                          description: What went wrong, for people.
                          type: string
                        workload:
                          description: As Kind/name, after its namespace for a cluster agent. Empty if the evidence is other agents'.
                          type: string
                        pod:
                          description: The pod that failed.
                          type: string
                        container:
                          description: Its container that failed.
                          type: string
                        exitCode:
                          description: How that container last exited.
                          type: integer
                        lastState:
                          description: The kubelet's word for it, such as Error or OOMKilled.
                          type: string
                        time:
                          description: When the controller found it.
                          format: date-time
                          type: string
                      required:
                      - reason
                      - message
                      type: object
                    type: array
                  restarts:
                    description: Restarts that are under way, or were in vain. At most 100.
                    items:
                      description: One restart of the pods of one owner. It is recorded first, so that no leader repeats it.
                      properties:
                        workload:
                          description: As Kind/name, after its namespace for a cluster agent.
                          type: string
                        startedAt:
                          description: When it was asked for.
                          format: date-time
                          type: string
                        to:
                          description: The digest that the new pods should carry. Empty for no agent.
                          type: string
                        readyBefore:
                          description: How many pods were ready.
                          type: integer
                        wasHealthy:
                          description: Whether all were, so that a failure is the agent's.
                          type: boolean
                        isOver:
                          description: Whether it has ended in vain, and holds no slot any more.
                          type: boolean
                      required:
                      - workload
                      - startedAt
                      type: object
                    type: array
                  workingImage:
                    description: The installer image that was last seen in healthy pods.
                    type: string
                  retry:
                    description: The value of the annotation lightrun.com/retry that was acted on.
                    type: string
                  retriedAt:
                    description: Evidence from before this does not count.
                    format: date-time
                    type: string
                type: object
              workloads:
                description: Workloads that were skipped or need a remark, the skipped first. At most 50.
                items:
                  properties:
                    namespace:
                      description: The workload's namespace, for a cluster agent.
                      type: string
                    kind:
                      description: The workload's kind. Under podSelector, the workloads are the pods' owners.
                      type: string
                    name:
                      description: The workload's name.
                      type: string
                    injected:
                      description: Whether its template, or under podSelector a pod, carries this agent.
                      type: boolean
                    reason:
                      description: A stable code for what is to be said.
                      type: string
                    message:
                      description: The cause and its cure, for people.
                      type: string
                  required:
                  - kind
                  - name
                  - injected
                  - reason
                  - message
                  type: object
                type: array
              credentials:
                description: What the controller found in the Secret. The webhook, which reads no Secrets, goes by this.
                properties:
                  secretName:
                    description: The Secret that was checked.
                    type: string
                  state:
                    description: What was found.
                    enum:
                    - Valid
                    - Missing
                    - Incomplete
                    - Invalid
                    type: string
                  lastValidSecretName:
                    description: The Secret that most recently had both keys.
                    type: string
                  fingerprint:
                    description: A salted, shortened digest of its values.
                    type: string
                  rotation:
                    description: Changes whenever the values do, and is then stamped on pod templates.
                    type: string
                  mode:
                    description: How the installer gets the values.
                    enum:
                    - Files
                    - Environment
                    type: string
                  latest:
                    description: The digest of newer values that are not being rolled out yet.
                    type: string
                  changedAt:
                    description: When the values last changed.
                    format: date-time
                    type: string
                  recentRotations:
                    description: Rotations in a row. Each makes the next wait longer.
                    type: integer
                type: object
              configHash:
                description: The hash of what the ConfigMap holds, which templates are stamped with.
                type: string
              configMapProblem:
                description: Why the ConfigMap that pods would mount cannot be provided.
                type: string
              adoptedConfigHash:
                description: A configuration hash that an earlier operator left on a template, and the one it stands for.
                properties:
                  found:
                    description: The number on the template.
                    type: string
                  equals:
                    description: Our number for the same configuration.
                    type: string
                required:
                - found
                - equals
                type: object
              workloadStatus:
                description: The type of the condition that is True.
                type: string
              deploymentStatus:
                description: The same, under its older name.
                type: string
              lastScheduleTime:
                description: Accepted for compatibility; never written.
                format: date-time
                type: string
            type: object
        required:
        - spec
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 229
          message: metadata.name must be at most 229 characters, as other names are made from it
