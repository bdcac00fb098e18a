{{/* The names of the kinds that are on, as a JSON list. */}}
{{- define "kubegraft.kinds" -}}
{{- $names := list }}
{{- range $name, $kind := .Values.kinds }}
{{- if $kind.enabled }}{{ $names = append $names $name }}{{ end }}
{{- end }}
{{- if not $names }}{{ fail "every kind is off; set kinds.<name>.enabled for at least one" }}{{ end }}
{{- if and (has "skywalking" $names) (not (has "oapserver" $names)) }}
{{- fail "kinds.skywalking builds on OAPServer; set kinds.oapserver.enabled too" }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/*
Those of them that the release controller runs, as a JSON list. If it is empty, there is no release controller.
`helm upgrade --reuse-values` from an older release leaves out the whole of releaseController.
*/}}
{{- define "kubegraft.delegatedKinds" -}}
{{- $names := list }}
{{- if (.Values.releaseController | default dict).enabled }}
{{- range include "kubegraft.kinds" . | fromJsonArray }}
{{- if has . (list "armada" "installer") }}{{ $names = append $names . }}{{ end }}
{{- end }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/*
Takes (list $ names-of-kinds). What they ask of their process, gathered from files/kinds/<name>.yaml, as JSON:
  rules         granted in every namespace that kubegraft works in
  clusterRules  granted cluster-wide, in namespaced mode too
  settings      environment variables, by name
  env           environment variables that need more than a value
*/}}
{{- define "kubegraft.needs" -}}
{{- $ := first . }}
{{- $needs := dict "rules" list "clusterRules" list "env" list "settings" dict }}
{{- range last . }}
{{- $own := tpl ($.Files.Get (printf "files/kinds/%s.yaml" .)) $ | fromYaml }}
{{- with $own.Error }}{{ fail . }}{{ end }}
{{- range list "rules" "clusterRules" "env" }}
{{- $_ := set $needs . (concat (get $needs .) (get $own . | default list) | uniq | default list) }}
{{- end }}
{{- $_ := merge $needs.settings ($own.settings | default dict) }}
{{- end }}
{{- toJson $needs }}
{{- end }}

{{/* Each gives "true" or "false". `helm upgrade --reuse-values` from an older release leaves their values out. */}}
{{- define "kubegraft.clusterAgents" -}}
{{- and .Values.kinds.lightrun.enabled (dig "clusterAgents" true .Values.kinds.lightrun) (empty .Values.namespaces) }}
{{- end }}
{{- define "kubegraft.skywalking" -}}
{{- dig "skywalking" "enabled" false .Values.kinds }}
{{- end }}
{{- define "kubegraft.hasWebhook" -}}
{{- or .Values.kinds.lightrun.enabled (eq (include "kubegraft.skywalking" .) "true") }}
{{- end }}
{{- define "kubegraft.podInjection" -}}
{{- dig "pods" "enabled" true .Values.webhook }}
{{- end }}

{{/* The paths of their CRDs, as a JSON list. */}}
{{- define "kubegraft.crdFiles" -}}
{{- $paths := list }}
{{- range include "kubegraft.kinds" . | fromJsonArray }}
{{- range $path, $_ := $.Files.Glob (printf "files/crds/%s/*.yaml" .) }}{{ $paths = append $paths $path }}{{ end }}
{{- end }}
{{- if ne (include "kubegraft.clusterAgents" .) "true" }}
{{- $paths = without $paths "files/crds/lightrun/clusterlightrunagents.yaml" }}
{{- end }}
{{- toJson $paths }}
{{- end }}
