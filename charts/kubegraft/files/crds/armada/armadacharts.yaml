# Generated from the models in crds/ by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: armadacharts.armada.airshipit.org
  labels:
    app.kubernetes.io/part-of: kubegraft
spec:
  group: armada.airshipit.org
  scope: Namespaced
  names:
    kind: ArmadaChart
    listKind: ArmadaChartList
    plural: armadacharts
    singular: armadachart
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Helm Status
      type: string
      jsonPath: .status.helmStatus
    - name: Wait Done
      type: boolean
      jsonPath: .status.waitCompleted
    - name: Tested
      type: boolean
      jsonPath: .status.tested
    - name: Drifted
      type: string
      jsonPath: .status.conditions[?(@.type=="Drifted")].status
    - name: Version
      type: string
      jsonPath: .status.chartVersion
      priority: 10
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 10
    schema:
      openAPIV3Schema:
        type: object
        description: A Helm release, installed with the rights of a ServiceAccount of its namespace.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          data:
            description: The Helm release that should exist. It has the name and namespace of this resource.
            properties:
              chart_name:
                description: Has no effect on the release.
                type: string
              release:
                description: Has no effect; the armada CLI makes this resource's name from it.
                type: string
              namespace:
                description: 'Where waits and pre-upgrade deletes look. Default: this namespace.'
                type: string
              source:
                properties:
                  location:
                    description: 'A packaged chart: an http(s) URL, or oci://host/repository:version. With chart, a repository: an http(s) URL, or oci://host/path.'
                    type: string
                  chart:
                    description: The name of a chart in the repository at location.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be a chart's name, without its repository
                      rule: self.matches(r'''^(?:(\w[-.\w]*)?)$''')
                  version:
                    description: 'Its version, or a range such as 1.2.x, of which the highest is used. Default: *.'
                    maxLength: 128
                    type: string
                  type:
                    description: Accepted and ignored.
                    type: string
                  subpath:
                    description: Accepted and ignored.
                    type: string
                  sha256:
                    description: Refuse any archive but the one with this SHA-256.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be 64 hex digits, as sha256sum prints them
                      rule: self.matches(r'''^(?:([0-9a-fA-F]{64})?)$''')
                  secret_name:
                    description: A Secret of this namespace with a login (username and password, token, or .dockerconfigjson), a private CA (ca.crt), or a client certificate (tls.crt and tls.key).
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be an object''s name: lower-case letters, digits, ''-'' and ''.'''
                      rule: self.matches(r'''^(?:[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$''')
                  plain_http:
                    description: Reach an oci:// registry without TLS.
                    type: boolean
                type: object
              values:
                description: Helm values. A null removes one of the chart's defaults.
                x-kubernetes-preserve-unknown-fields: true
              values_from:
                description: More values. Later entries win, and data.values wins over them all.
                items:
                  properties:
                    kind:
                      description: What holds the values.
                      enum:
                      - ConfigMap
                      - Secret
                      type: string
                    name:
                      description: Its name, in this namespace.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be an object''s name: lower-case letters, digits, ''-'' and ''.'''
                        rule: self.matches(r'''^(?:[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$''')
                    key:
                      description: 'The key with the YAML. Default: values.yaml.'
                      maxLength: 253
                      type: string
                    optional:
                      description: Go on without it if the object or the key is missing.
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 32
                type: array
              wait:
                properties:
                  timeout:
                    description: 'Seconds for each entry, hook and test. Default: 900.'
                    type: integer
                  labels:
                    additionalProperties:
                      type: string
                    description: Added to every entry; these win over the entry's own.
                    type: object
                  native:
                    properties:
                      enabled:
                        description: Use Helm's own wait too. Needs wait.timeout.
                        type: boolean
                    type: object
                  resources:
                    description: 'What to wait for, in order. Default: jobs, then pods. An empty list waits for nothing.'
                    items:
                      properties:
                        type:
                          description: pod, job, deployment, daemonset, statefulset, armadachart, installation or tigerastatus; or any kind with its group, such as certificate.cert-manager.io.
                          type: string
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels that the objects carry. None selects them all.
                          type: object
                        min_ready:
                          description: 'Replicas needed of each workload: "2" or "50%". Default: "100%".'
                          type: string
                        namespace:
                          description: 'Where to look; "" is everywhere. Default: data.namespace.'
                          type: string
                        delay:
                          description: Seconds to pause before this entry.
                          type: integer
                        condition:
                          description: 'For a kind with its group, the condition to wait for. Default: Ready. Otherwise ignored.'
                          type: string
                      type: object
                    type: array
                type: object
              test:
                properties:
                  enabled:
                    description: Run the chart's tests for each new revision.
                    type: boolean
                type: object
              upgrade:
                properties:
                  pre:
                    properties:
                      delete:
                        description: Objects to delete before an upgrade, in order.
                        items:
                          properties:
                            type:
                              description: 'job, pod, cronjob or deployment. Default: job.'
                              type: string
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels that the objects carry. At least one is needed.
                              type: object
                          type: object
                        type: array
                      update_crd:
                        description: Apply the chart's crds/ before an upgrade.
                        type: boolean
                      cleanup:
                        description: Uninstall and install instead of upgrading.
                        type: boolean
                    type: object
                  rollback_on_failure:
                    description: Roll a failed upgrade back, and try no more until the chart, the values or data change.
                    type: boolean
                type: object
              skip_crds:
                description: Do not install the chart's crds/.
                type: boolean
              drift:
                properties:
                  repair:
                    description: Put back what was changed or deleted, except for Jobs and Pods.
                    type: boolean
                  ignore:
                    description: What others may change, such as the replicas that an autoscaler sets.
                    items:
                      properties:
                        kind:
                          description: 'Only in objects of this kind. Default: in all.'
                          maxLength: 63
                          type: string
                        name:
                          description: 'Only in objects of this name. Default: in all.'
                          maxLength: 253
                          type: string
                        paths:
                          description: 'Fields as the Drifted condition spells them, such as spec.replicas. Default: the whole object.'
                          items:
                            maxLength: 512
                            minLength: 1
                            type: string
                          maxItems: 32
                          type: array
                      type: object
                    maxItems: 64
                    type: array
                type: object
              depends_on:
                description: ArmadaCharts that must be Ready before this one is installed or upgraded.
                items:
                  properties:
                    name:
                      description: The name of another ArmadaChart.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be an object''s name: lower-case letters, digits, ''-'' and ''.'''
                        rule: self.matches(r'''^(?:[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$''')
                    namespace:
                      description: 'Its namespace. Default: this one.'
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be lower-case letters, digits and '-', starting and ending with a letter or digit
                        rule: self.matches(r'''^(?:[a-z0-9]([-a-z0-9]*[a-z0-9])?)$''')
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
              suspend:
                description: Leave the release alone, even if this resource is deleted.
                type: boolean
              service_account_name:
                description: 'The ServiceAccount of this namespace to act as. Default: the operator''s setting.'
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be an object''s name: lower-case letters, digits, ''-'' and ''.'''
                  rule: self.matches(r'''^(?:[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$''')
            type: object
          status:
            description: What the controller last observed.
            properties:
              observedGeneration:
                description: The generation this status describes.
                type: integer
              conditions:
                description: Ready; while they hold, Drifted, SourceUnavailable, Stalled and WaitForbidden; and Requested.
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
              helmStatus:
                description: The status of the newest revision, or Unknown.
                type: string
              waitCompleted:
                description: Whether every wait entry has passed for this revision.
                type: boolean
              tested:
                description: Whether the tests have passed, or are off.
                type: boolean
              failures:
                description: Failures since the last success or change of data.
                type: integer
              lastAttemptedChartSource:
                description: Where the deployed chart is from, less credentials.
                type: string
              chartVersion:
                description: The deployed version of the chart that source.chart names.
                type: string
              installFailures:
                description: Installs that count towards the limit of 3 tries.
                type: integer
              upgradeFailures:
                description: The same for upgrades, rollbacks and uninstalls.
                type: integer
              lastAttemptedValuesChecksum:
                description: Of the chart and values of those tries.
                type: string
              outsideObjects:
                description: The release's objects outside this namespace, so that they can be removed when that is deleted.
                items:
                  properties:
                    apiVersion:
                      description: Its group and version.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    name:
                      description: Its name.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
            type: object
