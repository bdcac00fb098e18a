# Replaces the chart's name, or the whole prefix, in the names of objects.
nameOverride: ""
fullnameOverride: ""
# Added to every object and pod.
commonLabels: {}

image:
  # In a checkout, the name that `make image` builds: push it and put yours here. A release's chart names its own.
  repository: localhost/kubegraft
  # Default: the chart's appVersion.
  tag: ""
  # Such as sha256:...; takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # A list of {name: ...}.
  pullSecrets: []

# Work only in these namespaces, which must exist, with a Role in each. Empty means all of them.
namespaces: []

# debug, info, warning or error.
logLevel: info
# json or text.
logFormat: json

# A kind that is off has no CRD and no RBAC rules.
kinds:
  lightrun:
    # LightrunJavaAgent, LightrunNodeAgent and LightrunPythonAgent.
    enabled: true
    # ClusterLightrunAgent, for which the controller may write Secrets in every namespace.
    # It is off in any case while `namespaces` is set.
    clusterAgents: true
    rollout:
      # For agents that name none: Paced, OnNextDeploy or Immediate.
      strategy: Paced
      # How many workloads with ready pods may roll at once, across all agents.
      maxConcurrent: 5
  armada:
    # ArmadaChart.
    enabled: true
  installer:
    # Installer.
    enabled: true
    # Where scripts may use shellScript and files. The shell runs in the pod of the controller, or of
    # the release controller, beside its token. Whoever may create an Installer there has that pod's rights.
    shellNamespaces: []
    # Nothing is sent unless both a host and a key are set.
    telemetry:
      host: ""
      apiKey: ""
      # Instead of apiKey: a Secret of the release's namespace with the key `apiKey`.
      existingSecret: ""
      # Asked, with the installation's ID appended, whether it has opted out.
      optOutUrl: ""
  feature:
    # Feature and FeatureSet.
    enabled: true
    # More RBAC rules, with the verbs list and watch, for the kinds that your Features check.
    extraRules: []
  oapserver:
    # OAPServer.
    enabled: true
    # OAPServers in these namespaces may read pods, services and nodes across the cluster.
    clusterReadNamespaces: []
  skywalking:
    # UI, OAPServerConfig, SwAgent, and the injection of SkyWalking's Java agent. It needs oapserver.
    # Off, because SWCK may still be doing these jobs: see docs/migrating.md.
    enabled: false

# Installers and ArmadaCharts act as a ServiceAccount of their own namespace, never as the operator.
deployer:
  # The account they use unless they name another.
  serviceAccount: kubegraft-deployer
  # Create it in these namespaces, which must exist, and bind it to the role below.
  namespaces: []
  clusterRole: admin
  # Bind it for the whole cluster. Whoever may create those resources there then has these rights.
  clusterWide: false

downloads:
  # Fetch charts and scripts only from these hosts; * is a wildcard. Empty means from any.
  hosts: []

rbac:
  # Let whoever has the role view, edit or admin read agents, SkyWalking's kinds and FeatureSets.
  aggregateToView: true

crds:
  # Install and upgrade the CRDs with the chart. They are kept when it is uninstalled.
  # A CRD that something else has installed is left to that.
  install: true

# There is one while kinds.lightrun or kinds.skywalking is on.
webhook:
  # Not used while autoscaling is on.
  replicas: 2
  # A HorizontalPodAutoscaler, which needs a metrics server. Before you turn it on or off in a
  # running release, see docs/install.md.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    # The average use of a pod to aim for, in millicores. A pod can use one core.
    targetCPU: 500m
  # Private GKE clusters let the control plane reach pods on 443 and 10250 only.
  port: 10250
  metricsPort: 8080
  # For clusters whose control plane cannot reach the pod network. Change both ports with it:
  # the kubelet has 10250.
  hostNetwork: false
  # With Fail, workloads in enabled namespaces cannot be changed while the webhook is down.
  failurePolicy: Ignore
  timeoutSeconds: 5
  # The entry that sees pods being created in enabled namespaces. Agents with a podSelector need it.
  pods:
    enabled: true
    # A pod is admitted without its agent after this long, whatever the failurePolicy above.
    # That holds for SkyWalking's agent too, which has an entry of its own.
    timeoutSeconds: 2
  # Never intercepted, beside the release's own namespace and kube-system.
  excludedNamespaces: []
  # How long a stopping pod keeps answering while it is taken out of the Service.
  drainSeconds: 5
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
    # Takes the place of maxUnavailable.
    minAvailable: null
  resources:
    requests: {cpu: 25m, memory: 96Mi}
    # A review of the largest possible size takes about 100Mi while it is worked on.
    limits: {memory: 256Mi}
  # Empty means spreading over nodes and zones where possible.
  topologySpreadConstraints: []
  affinity: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  # More environment variables, as in a container: any KUBEGRAFT_* setting, or a proxy.
  env: []

controller:
  # One works; the others stand by.
  replicas: 1
  metricsPort: 8080
  podDisruptionBudget:
    enabled: false
    maxUnavailable: 1
    minAvailable: null
  resources:
    requests: {cpu: 25m, memory: 128Mi}
    limits: {memory: 512Mi}
  # The rest are as for the webhook.
  topologySpreadConstraints: []
  affinity: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  env: []
  # As in a pod and its container: for a CA bundle that REQUESTS_CA_BUNDLE names, for example.
  extraVolumes: []
  extraVolumeMounts: []

# Runs ArmadaCharts and Installers in a Deployment and as a ServiceAccount of their own. The controller
# then neither crashes with them nor may impersonate. With both kinds off, there is no such Deployment.
releaseController:
  enabled: false
  # Added to the controller's, so a proxy or a CA bundle is given once. An entry replaces the
  # controller's of the same name, or for a mount, of the same mountPath.
  env: []
  extraVolumes: []
  extraVolumeMounts: []
  # Every other key of `controller` may be given here, and then replaces the controller's whole:
  # replicas, metricsPort, podDisruptionBudget, resources, nodeSelector, tolerations, priorityClassName,
  # podLabels, podAnnotations, affinity and topologySpreadConstraints. What is left out is as for the
  # controller, except for rules that select pods: podAffinity, podAntiAffinity and spread constraints.

# For every pod of the chart. The image's user is 65532; none is named here, so OpenShift may assign one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

certificates:
  # self-managed: the controller issues and rotates them.
  # cert-manager: cert-manager does, and injects the CA.
  # existing-secret: you provide a Secret with tls.crt, tls.key and ca.crt.
  mode: self-managed
  # Default: <fullname>-webhook-tls. Required for existing-secret.
  secretName: ""
  # Of the serving certificate and the CA. Each is replaced when a third is left.
  lifetime: 2160h
  caLifetime: 87600h
  # In self-managed mode, the time between the steps that replace a CA.
  settling: 1h
  certManager:
    # An issuer of yours, such as {name: company-ca, kind: ClusterIssuer}. It must put ca.crt
    # into the Secret. Empty means that the chart makes a CA and an Issuer.
    issuerRef: {}

cleanup:
  # Before an uninstall, restore injected workloads and release finalizers.
  enabled: true
  # Helm has a limit of its own: give `helm uninstall` a --timeout at least as long.
  timeoutSeconds: 300

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

networkPolicy:
  # Closes every port of the pods but these two. Outgoing traffic is not restricted.
  enabled: false
  # Who may call the webhook, as NetworkPolicy peers. Empty means anyone, because the API
  # server's addresses differ between platforms.
  webhookFrom: []
  # Who may read the metrics. Empty means anyone.
  metricsFrom: []
