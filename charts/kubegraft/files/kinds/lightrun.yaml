rules:
  - apiGroups: [agents.lightrun.com]
    resources: [lightrunjavaagents, lightrunnodeagents, lightrunpythonagents]
    verbs: [list, watch, patch]
  - apiGroups: [agents.lightrun.com]
    resources: [lightrunjavaagents/status, lightrunnodeagents/status, lightrunpythonagents/status]
    verbs: [patch]
  # For the ConfigMap's owner reference, where the API server checks who may set one.
  - apiGroups: [agents.lightrun.com]
    resources: [lightrunjavaagents/finalizers, lightrunnodeagents/finalizers, lightrunpythonagents/finalizers]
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
    verbs: [get, list, watch, create, delete]
  {{- if eq (include "kubegraft.podInjection" .) "true" }}
  # For spec.rollout.restartPods.
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, patch]
  # To learn whose pods are refused, and to try whether the agent is the cause.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  {{- end }}
clusterRules:
  {{- if eq (include "kubegraft.clusterAgents" .) "true" }}
  - apiGroups: [agents.lightrun.com]
    resources: [clusterlightrunagents]
    verbs: [list, watch, patch]
  - apiGroups: [agents.lightrun.com]
    resources: [clusterlightrunagents/status]
    verbs: [patch]
  # The copies of a cluster agent's Secret.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, update, delete]
  # A copy stays while an older template may still make pods that read it.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  {{- end }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
    {{- with .Values.namespaces }}
    resourceNames: {{ toJson . }}
    {{- end }}
settings:
  KUBEGRAFT_CLUSTER_AGENTS: {{ include "kubegraft.clusterAgents" . | quote }}
  KUBEGRAFT_POD_INJECTION: {{ include "kubegraft.podInjection" . | quote }}
  KUBEGRAFT_EXCLUDED_NAMESPACES: {{ include "kubegraft.excludedNamespaces" . | fromJsonArray | join "," | quote }}
  KUBEGRAFT_ROLLOUT_STRATEGY: {{ dig "rollout" "strategy" "Paced" .Values.kinds.lightrun }}
  KUBEGRAFT_ROLLOUT_MAX_CONCURRENT: {{ dig "rollout" "maxConcurrent" 5 .Values.kinds.lightrun | int | quote }}
