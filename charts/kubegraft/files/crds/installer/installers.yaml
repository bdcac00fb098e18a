# Generated from the models in crds/ by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: installers.installer.devtron.ai
  labels:
    app.kubernetes.io/part-of: kubegraft
spec:
  group: installer.devtron.ai
  scope: Namespaced
  names:
    kind: Installer
    listKind: InstallerList
    plural: installers
    singular: installer
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Status
      type: string
      jsonPath: .status.sync.status
    - name: Health
      type: string
      jsonPath: .status.sync.health.status
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Message
      type: string
      jsonPath: .status.sync.health.message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Downloads a Klang script and runs it once.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              url:
                description: The http:// or https:// address of the Klang script.
                type: string
              reSync:
                description: Set it to download and run the script again. The operator clears it.
                type: boolean
              serviceAccountName:
                description: 'The ServiceAccount of this namespace that the script''s kubectl commands act as. Default: the operator''s setting, normally kubegraft-deployer.'
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be an object''s name: lower-case letters, digits, ''-'' and ''.'''
                  rule: self.matches(r'''^(?:([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?)$''')
              sha256:
                description: The script runs only if this is its SHA-256 digest.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be the 64 hexadecimal digits that sha256sum prints
                  rule: self.matches(r'''^(?:([0-9a-fA-F]{64})?)$''')
              secretName:
                description: 'A Secret of this namespace for downloads, which the ServiceAccount must be able to get. Its keys: username and password, or token; ca.crt; tls.crt and tls.key.'
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be an object''s name: lower-case letters, digits, ''-'' and ''.'''
                  rule: self.matches(r'''^(?:([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?)$''')
              credentialHosts:
                description: Hosts that get the Secret's login and client certificate, beside that of url. Each is host or host:port, and means https unless it starts with http://.
                items:
                  maxLength: 300
                  type: string
                  x-kubernetes-validations:
                  - message: must be a host, such as files.example.com or http://files.internal:8080, without a path or a wildcard
                    rule: self.matches(r'''^(?:(https?://)?([a-zA-Z0-9]([-.a-zA-Z0-9]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?)$''')
                maxItems: 32
                type: array
            type: object
          status:
            properties:
              observedGeneration:
                description: The generation this status describes.
                type: integer
              conditions:
                description: 'Ready: the script has run and no object has failed.'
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
              current_spec_hash:
                description: A digest of whatever sync.url does not show of the spec being acted on; often empty. After a ';' follows the last kubegraft/reconcile-requested-at that was taken up.
                type: string
              sync:
                description: The state of the script.
                properties:
                  status:
                    description: OutOfSync until the script is fetched, Downloaded while it runs, then Applied or Failed.
                    type: string
                  status_message:
                    description: The status, with detail for people.
                    type: string
                  url:
                    description: The address being acted on, without credentials or query.
                    type: string
                  data:
                    description: The script as it was downloaded.
                    type: string
                  resources:
                    description: Each apply, patch and delete of the last run, in order.
                    items:
                      properties:
                        group:
                          description: The object's API group; absent for the core group.
                          type: string
                        version:
                          description: The object's API version.
                          type: string
                        kind:
                          description: The object's kind.
                          type: string
                        namespace:
                          description: The object's namespace; absent if it has none.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        operation:
                          description: APPLY, PATCH or DELETE.
                          type: string
                        status:
                          description: Synced if the operation worked, otherwise OutOfSync.
                          type: string
                        message:
                          description: The outcome or the error.
                          type: string
                        health:
                          description: Repeats an error, for CRDs that have no message field.
                          properties:
                            status:
                              description: Healthy, Progressing or Degraded.
                              type: string
                            message:
                              description: What is going on, or what went wrong.
                              type: string
                          type: object
                      type: object
                    type: array
                  health:
                    description: How the run is going, or went. Not whether workloads are ready.
                    properties:
                      status:
                        description: Healthy, Progressing or Degraded.
                        type: string
                      message:
                        description: What is going on, or what went wrong.
                        type: string
                    type: object
                  conditions:
                    description: Current problems.
                    items:
                      properties:
                        type:
                          description: InvalidSpecError, SyncError, DeletionError or ScriptWarning.
                          type: string
                        message:
                          description: The cause and its cure, for people.
                          type: string
                        lastTransitionTime:
                          description: When the problem appeared.
                          format: date-time
                          type: string
                      required:
                      - type
                      - message
                      type: object
                    type: array
                  history:
                    description: The latest runs that ended as Applied, oldest first.
                    items:
                      properties:
                        id:
                          description: Rises by one with each entry.
                          format: int64
                          type: integer
                        revision:
                          description: The script's SHA-256 digest.
                          type: string
                        deployStartedAt:
                          description: When the run began.
                          format: date-time
                          type: string
                        deployedAt:
                          description: When the run ended.
                          format: date-time
                          type: string
                        source:
                          description: Where the script came from.
                          properties:
                            url:
                              description: Where the script came from.
                              type: string
                          type: object
                      required:
                      - id
                      - revision
                      - deployedAt
                      type: object
                    type: array
                required:
                - status
                type: object
            required:
            - current_spec_hash
            - sync
            type: object
