# What Features may check. Secrets are left out on purpose: RBAC cannot grant their metadata alone.
rules:
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, configmaps]
    verbs: [list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [list, watch]
  # Whoever reconciles them: this controller, the release controller or upstream's operator.
  - apiGroups: [armada.airshipit.org]
    resources: [armadacharts]
    verbs: [list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmrepositories]
    verbs: [list, watch]
  {{- range .Values.kinds.feature.extraRules }}
  - {{ toJson . }}
  {{- end }}
clusterRules:
  - apiGroups: [ui.k8s.appscode.com]
    resources: [features]
    verbs: [list, watch, patch]
  - apiGroups: [ui.k8s.appscode.com]
    resources: [featuresets]
    verbs: [list, watch]
  - apiGroups: [ui.k8s.appscode.com]
    resources: [features/status, featuresets/status]
    verbs: [patch]
  # Watched as metadata only, to notice an API coming or going.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
