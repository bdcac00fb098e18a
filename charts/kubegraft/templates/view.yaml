{{- /* Not Installers, ArmadaCharts or Features: their values may hold passwords, and `view` hides Secrets. */}}
{{- $safe := list "lightrunjavaagents" "lightrunnodeagents" "lightrunpythonagents" "clusterlightrunagents" "oapservers" "oapserverconfigs" "uis" "swagents" "featuresets" }}
{{- $rules := list }}
{{- range include "kubegraft.crdFiles" . | fromJsonArray }}
{{- $spec := ($.Files.Get . | fromYaml).spec }}
{{- if has $spec.names.plural $safe }}
{{- $rule := dict "apiGroups" (list $spec.group) "resources" (list $spec.names.plural) }}
{{- $rules = append $rules (set $rule "verbs" (list "get" "list" "watch")) }}
{{- end }}
{{- end }}
{{- /* `helm upgrade --reuse-values` from an older release leaves out the whole of rbac. */}}
{{- if and $rules (dig "aggregateToView" true (.Values.rbac | default dict)) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubegraft.fullname" . }}-view
  labels:
    {{- include "kubegraft.labels" (list $ "view") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
