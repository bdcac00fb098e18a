rules:
  - apiGroups: [agents.lightrun.com]
    resources: [lightrunjavaagents]
    verbs: [list, watch, patch]
  - apiGroups: [agents.lightrun.com]
    resources: [lightrunjavaagents/status]
    verbs: [patch]
  # For the ConfigMap's owner reference, where the API server checks who may set one.
  - apiGroups: [agents.lightrun.com]
    resources: [lightrunjavaagents/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch, patch]
  # Nothing is deleted, but that check also wants `delete` of whoever adopts an existing object.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  # Watched as metadata only; RBAC has no verb for that.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  # Pods are created only as dry runs, and deleted only where a failing one blocks its workload's way back.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, delete]
clusterRules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
    {{- with .Values.namespaces }}
    resourceNames: {{ toJson . }}
    {{- end }}
settings:
  KUBEGRAFT_EXCLUDED_NAMESPACES: {{ include "kubegraft.excludedNamespaces" . | fromJsonArray | join "," | quote }}
  KUBEGRAFT_ROLLOUT_STRATEGY: {{ dig "rollout" "strategy" "Paced" .Values.kinds.lightrun }}
  KUBEGRAFT_ROLLOUT_MAX_CONCURRENT: {{ dig "rollout" "maxConcurrent" 5 .Values.kinds.lightrun | int | quote }}
