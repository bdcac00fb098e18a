# Beside those of oapserver, which is always on with it.
rules:
  - apiGroups: [operator.skywalking.apache.org]
    resources: [swagents, uis, oapserverconfigs]
    verbs: [get, list, watch, patch]
  - apiGroups: [operator.skywalking.apache.org]
    resources: [swagents/status, uis/status, oapserverconfigs/status]
    verbs: [patch]
  - apiGroups: [operator.skywalking.apache.org]
    resources: [uis/finalizers, oapserverconfigs/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
clusterRules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
    {{- with .Values.namespaces }}
    resourceNames: {{ toJson . }}
    {{- end }}
settings:
  KUBEGRAFT_SKYWALKING_EXCLUDED_NAMESPACES: {{ include "kubegraft.excludedNamespaces" . | fromJsonArray | join "," | quote }}
