{{/* releaseController, completed from the controller's values, as JSON. */}}
{{- define "kubegraft.releaseController.values" -}}
{{- $own := .Values.releaseController }}
{{- $controller := .Values.controller }}
{{- range $where, $values := dict "controller" $controller "releaseController" $own }}
{{- range $values.env }}
{{- if has .name (list "KUBEGRAFT_KINDS" "KUBEGRAFT_DELEGATED_KINDS" "KUBEGRAFT_DELEGATED_BY" "KUBEGRAFT_LEADER_ELECT" "KUBEGRAFT_LEASE_NAME") }}
{{- fail (printf "%s.env: remove %s. With releaseController.enabled the chart decides it, so that each kind has one process; use kinds.<name>.enabled to choose kinds" $where .name) }}
{{- end }}
{{- end }}
{{- end }}
{{- /* So that a fault in the controller's volumes is reported under their own name. */}}
{{- $_ := include "kubegraft.volumes" (list "controller" $controller) }}
{{- /* The selectors in the controller's rules about other pods would be wrong for these. */}}
{{- $values := omit $controller "topologySpreadConstraints" }}
{{- $_ := set $values "affinity" (pick ($controller.affinity | default dict) "nodeAffinity") }}
{{- range $key, $value := $own }}{{ $_ := set $values $key $value }}{{ end }}
{{- with $own.podDisruptionBudget }}
{{- if kindIs "invalid" .maxUnavailable }}{{ $_ := set $values "podDisruptionBudget" (set (deepCopy .) "maxUnavailable" 1) }}{{ end }}
{{- end }}
{{- $env := list }}
{{- range $controller.env }}
{{- if not (has .name (list "KUBEGRAFT_CERT_MODE" "KUBEGRAFT_METRICS_PORT")) }}{{ $env = append $env . }}{{ end }}
{{- end }}
{{- $_ := set $values "env" (include "kubegraft.overlay" (list "name" $env $own.env) | fromJsonArray) }}
{{- range $key, $field := dict "extraVolumes" "name" "extraVolumeMounts" "mountPath" }}
{{- $_ := set $values $key (include "kubegraft.overlay" (list $field (get $controller $key) (get $own $key)) | fromJsonArray) }}
{{- end }}
{{- toJson $values }}
{{- end }}

{{- define "kubegraft.releaseController.rights" -}}
{{- $needs := include "kubegraft.needs" (list . (include "kubegraft.delegatedKinds" . | fromJsonArray)) | fromJson -}}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- range $needs.rules }}
  - {{ toJson . }}
  {{- end }}
clusterRules: {{ toJson $needs.clusterRules }}
ownRules:
  {{- include "kubegraft.leaseRules" (list . "release-controller") | nindent 2 }}
  # It works only while the controller's Lease says that it may.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "kubegraft.fullname" . }}-controller]
    verbs: [get]
{{- end }}

{{- define "kubegraft.releaseController.process" -}}
{{- $kinds := include "kubegraft.delegatedKinds" . | fromJsonArray }}
{{- $needs := include "kubegraft.needs" (list . $kinds) | fromJson }}
{{- $values := include "kubegraft.releaseController.values" . | fromJson -}}
command: controller
values: {{ toJson $values }}
env: {{ toJson $needs.env }}
settings:
  KUBEGRAFT_KINDS: {{ join "," $kinds }}
  KUBEGRAFT_LEASE_NAME: {{ include "kubegraft.fullname" . }}-release-controller
  KUBEGRAFT_DELEGATED_BY: {{ include "kubegraft.fullname" . }}-controller
  {{- range $name, $value := $needs.settings }}
  {{ $name }}: {{ toString $value | toJson }}
  {{- end }}
{{ include "kubegraft.volumes" (list "releaseController" $values) }}
{{- end }}

{{- if include "kubegraft.delegatedKinds" . | fromJsonArray }}
{{- $id := dict "root" $ "component" "release-controller" }}
{{- include "kubegraft.account" (merge (include "kubegraft.releaseController.rights" . | fromYaml) $id) }}
{{- include "kubegraft.process" (merge (include "kubegraft.releaseController.process" . | fromYaml) $id) }}
{{- end }}
