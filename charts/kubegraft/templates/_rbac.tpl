{{/*
A ServiceAccount and its rights. Takes a dict of:
  root, component
  rules         for the namespaces that kubegraft works in: one ClusterRole, or a Role in each
  clusterRules  for cluster-scoped objects
  ownRules      for the release's namespace
  annotations   for every object, to make them hooks
*/}}
{{- define "kubegraft.account" -}}
{{- $ := .root }}
{{- $name := printf "%s-%s" (include "kubegraft.fullname" $) .component }}
{{- $rules := .rules | default list }}
{{- $grants := list (dict "name" (printf "%s-own" $name) "namespace" $.Release.Namespace "rules" .ownRules) }}
{{- range $.Values.namespaces }}
{{- $grants = append $grants (dict "name" $name "namespace" . "rules" $rules) }}
{{- end }}
{{- $wide := concat (empty $.Values.namespaces | ternary $rules list) (.clusterRules | default list) }}
{{- $grants = append $grants (dict "name" $name "rules" $wide) }}
{{- $common := dict "labels" (include "kubegraft.labels" (list $ .component) | fromYaml) }}
{{- with .annotations }}{{ $_ := set $common "annotations" . }}{{ end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- merge (dict "name" $name "namespace" $.Release.Namespace) $common | toYaml | nindent 2 }}
{{- range $grants }}
{{- if .rules }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := merge (omit . "rules") $common }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{/* For ownRules: holding a component's Lease. Takes (list $ "component"). A creation cannot be limited by name. */}}
{{- define "kubegraft.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "kubegraft.fullname" (first .) }}-{{ last . }}]
  verbs: [get, update]
{{- end }}
