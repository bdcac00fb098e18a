{{- define "kubegraft.certMode" -}}
{{- $ours := and (eq (include "kubegraft.hasWebhook" $) "true") (ne .Values.certificates.mode "cert-manager") }}
{{- $ours | ternary .Values.certificates.mode "off" }}
{{- end }}

{{- define "kubegraft.controller.needs" -}}
{{- $kinds := include "kubegraft.kinds" . | fromJsonArray }}
{{- range include "kubegraft.delegatedKinds" . | fromJsonArray }}{{ $kinds = without $kinds . }}{{ end }}
{{- include "kubegraft.needs" (list . $kinds) }}
{{- end }}

{{- define "kubegraft.controller.rights" -}}
{{- $needs := include "kubegraft.controller.needs" . | fromJson }}
{{- $mode := include "kubegraft.certMode" . -}}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- range $needs.rules }}
  - {{ toJson . }}
  {{- end }}
clusterRules:
  {{- range $needs.clusterRules }}
  - {{ toJson . }}
  {{- end }}
  {{- if ne $mode "off" }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ include "kubegraft.fullname" . | quote }}]
    verbs: [get, list, watch, patch]
  {{- end }}
ownRules:
  {{- include "kubegraft.leaseRules" (list . "controller") | nindent 2 }}
  {{- if ne $mode "off" }}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "kubegraft.secretName" . | quote }}]
    verbs: [get, list, watch{{ if eq $mode "self-managed" }}, update{{ end }}]
  {{- end }}
  {{- if eq $mode "self-managed" }}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  {{- end }}
{{- end }}

{{- define "kubegraft.controller.process" -}}
{{- $needs := include "kubegraft.controller.needs" . | fromJson -}}
settings:
  KUBEGRAFT_KINDS: {{ include "kubegraft.kinds" . | fromJsonArray | join "," }}
  KUBEGRAFT_DELEGATED_KINDS: {{ include "kubegraft.delegatedKinds" . | fromJsonArray | join "," | quote }}
  KUBEGRAFT_LEASE_NAME: {{ include "kubegraft.fullname" . }}-controller
  KUBEGRAFT_CERT_MODE: {{ include "kubegraft.certMode" . | quote }}
  {{- if ne (include "kubegraft.certMode" .) "off" }}
  KUBEGRAFT_WEBHOOK_CONFIGURATION: {{ include "kubegraft.fullname" . | quote }}
  KUBEGRAFT_CERT_SECRET: {{ include "kubegraft.secretName" . | quote }}
  KUBEGRAFT_CERT_HOSTS: {{ include "kubegraft.webhookHost" . }}
  KUBEGRAFT_CERT_LIFETIME: {{ .Values.certificates.lifetime }}
  KUBEGRAFT_CA_LIFETIME: {{ .Values.certificates.caLifetime }}
  KUBEGRAFT_CERT_SETTLING: {{ .Values.certificates.settling }}
  {{- end }}
  {{- range $name, $value := $needs.settings }}
  {{ $name }}: {{ toString $value | toJson }}
  {{- end }}
env: {{ toJson $needs.env }}
{{ include "kubegraft.volumes" (list "controller" .Values.controller) }}
{{- end }}

{{- $id := dict "root" $ "component" "controller" }}
{{- include "kubegraft.account" (merge (include "kubegraft.controller.rights" . | fromYaml) $id) }}
{{- include "kubegraft.process" (merge (include "kubegraft.controller.process" . | fromYaml) $id) }}
