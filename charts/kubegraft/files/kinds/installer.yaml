{{- $telemetry := .Values.kinds.installer.telemetry }}
{{- $keyed := or $telemetry.apiKey $telemetry.existingSecret }}
rules:
  # Status is part of the object: this CRD has no status subresource.
  - apiGroups: [installer.devtron.ai]
    resources: [installers]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch, impersonate]
  # Watched as metadata only; RBAC has no verb for that.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  {{- if $keyed }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [devtron-ucid]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
clusterRules:
  # To tell the cloud provider.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  {{- end }}
settings:
  KUBEGRAFT_DEPLOYER_SERVICE_ACCOUNT: {{ .Values.deployer.serviceAccount | quote }}
  KUBEGRAFT_DOWNLOAD_HOSTS: {{ join "," .Values.downloads.hosts | quote }}
  KUBEGRAFT_INSTALLER_SHELL_NAMESPACES: {{ join "," .Values.kinds.installer.shellNamespaces | quote }}
  {{- with $telemetry.host }}
  KUBEGRAFT_TELEMETRY_HOST: {{ quote . }}
  {{- end }}
  {{- with $telemetry.optOutUrl }}
  KUBEGRAFT_TELEMETRY_OPT_OUT_URL: {{ quote . }}
  {{- end }}
  {{- if and $telemetry.apiKey (not $telemetry.existingSecret) }}
  KUBEGRAFT_TELEMETRY_API_KEY: {{ quote $telemetry.apiKey }}
  {{- end }}
env:
  - name: KUBEGRAFT_MEMORY_MIB
    valueFrom:
      resourceFieldRef: {resource: limits.memory, divisor: 1Mi}
  {{- if $telemetry.existingSecret }}
  - name: KUBEGRAFT_TELEMETRY_API_KEY
    valueFrom:
      # Optional, so that a missing Secret turns telemetry off and not the controller.
      secretKeyRef: {name: {{ quote $telemetry.existingSecret }}, key: apiKey, optional: true}
  {{- end }}
