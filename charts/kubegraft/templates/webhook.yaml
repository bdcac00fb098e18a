{{- define "kubegraft.webhook.rights" -}}
rules:
  {{- if .Values.kinds.lightrun.enabled }}
  - apiGroups: [agents.lightrun.com]
    resources: [lightrunjavaagents, lightrunnodeagents, lightrunpythonagents]
    verbs: [get, list, watch]
  {{- end }}
  {{- if eq (include "kubegraft.skywalking" .) "true" }}
  # Of an OAPServer it watches only the name.
  - apiGroups: [operator.skywalking.apache.org]
    resources: [swagents, oapservers]
    verbs: [list, watch]
  {{- end }}
{{- if eq (include "kubegraft.clusterAgents" .) "true" }}
clusterRules:
  - apiGroups: [agents.lightrun.com]
    resources: [clusterlightrunagents]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
{{- end }}
{{- end }}

{{- define "kubegraft.webhook.process" -}}
settings:
  KUBEGRAFT_PORT: {{ .Values.webhook.port | quote }}
  KUBEGRAFT_CLUSTER_AGENTS: {{ include "kubegraft.clusterAgents" . | quote }}
  KUBEGRAFT_LIGHTRUN_AGENTS: {{ .Values.kinds.lightrun.enabled | quote }}
  KUBEGRAFT_SKYWALKING_AGENTS: {{ include "kubegraft.skywalking" . | quote }}
ports: |-
  - {name: https, containerPort: {{ .Values.webhook.port }}}
servicePorts: |-
  - {name: https, port: 443, targetPort: https}
container: |-
  volumeMounts:
    - {name: tls, mountPath: /etc/kubegraft/tls, readOnly: true}
  lifecycle:
    preStop:
      exec:
        command: [sleep, {{ .Values.webhook.drainSeconds | quote }}]
pod: |-
  terminationGracePeriodSeconds: {{ add .Values.webhook.drainSeconds 20 }}
  {{- if .Values.webhook.hostNetwork }}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  volumes:
    - name: tls
      secret:
        secretName: {{ include "kubegraft.secretName" . | quote }}
        {{- /* Not ca.key, which only the controller needs. */}}
        items:
          - {key: tls.crt, path: tls.crt}
          - {key: tls.key, path: tls.key}
{{- end }}

{{- if eq (include "kubegraft.hasWebhook" .) "true" }}
{{- $id := dict "root" $ "component" "webhook" }}
{{- include "kubegraft.account" (merge (include "kubegraft.webhook.rights" . | fromYaml) $id) }}
{{- include "kubegraft.process" (merge (include "kubegraft.webhook.process" . | fromYaml) $id) }}
{{- end }}
