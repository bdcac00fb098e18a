rules:
  - apiGroups: [armada.airshipit.org]
    resources: [armadacharts]
    verbs: [list, watch, patch]
  - apiGroups: [armada.airshipit.org]
    resources: [armadacharts/status]
    verbs: [patch]
  # Everything that touches a release is done as one of these.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch, impersonate]
  # Watched as metadata only; RBAC has no verb for that.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [list, watch]
settings:
  KUBEGRAFT_DEPLOYER_SERVICE_ACCOUNT: {{ .Values.deployer.serviceAccount | quote }}
  KUBEGRAFT_DOWNLOAD_HOSTS: {{ join "," .Values.downloads.hosts | quote }}
env:
  - name: KUBEGRAFT_MEMORY_MIB
    valueFrom:
      resourceFieldRef: {resource: limits.memory, divisor: 1Mi}
