{{- define "kubegraft.cleanup.rights" -}}
{{- $name := include "kubegraft.fullname" . }}
{{- $rules := dict "Namespaced" list "Cluster" list }}
{{- range include "kubegraft.crdFiles" . | fromJsonArray }}
{{- with ($.Files.Get . | fromYaml).spec }}
{{- $rule := dict "apiGroups" (list .group) "resources" (list .names.plural) "verbs" (list "get" "list" "patch") }}
{{- $_ := set $rules .scope (append (get $rules .scope) $rule) }}
{{- end }}
{{- end -}}
rules:
  {{- range $rules.Namespaced }}
  - {{ toJson . }}
  {{- end }}
  {{- if .Values.kinds.lightrun.enabled }}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, patch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, patch]}
  {{- end }}
clusterRules:
  {{- if eq (include "kubegraft.clusterAgents" .) "true" }}
  # For the copies of cluster agents' Secrets, and to see which pods and Jobs still read one.
  - {apiGroups: [""], resources: [secrets], verbs: [list, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  {{- end }}
  {{- range $rules.Cluster }}
  - {{ toJson . }}
  {{- end }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name | quote }}]
    verbs: [delete]
ownRules:
  {{- include "kubegraft.leaseRules" (list . "controller") | nindent 2 }}
  - apiGroups: [apps]
    resources: [deployments/scale]
    resourceNames: [{{ $name }}-controller]
    verbs: [get, patch]
{{- end }}

{{- if .Values.cleanup.enabled }}
{{- /* The account is a hook too, so these rights exist only during an uninstall. */}}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $id := dict "root" $ "component" "cleanup" "annotations" (merge (dict "helm.sh/hook-weight" "-1") $hook) }}
{{- include "kubegraft.account" (merge (include "kubegraft.cleanup.rights" . | fromYaml) $id) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "kubegraft.metadata" (list $ "cleanup") | nindent 2 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ .Values.cleanup.timeoutSeconds }}
  template:
    metadata:
      labels:
        {{- include "kubegraft.labels" (list $ "cleanup") | nindent 8 }}
    spec:
      {{- include "kubegraft.pod" (list $ "cleanup" .Values.controller) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: cleanup
          args:
            - cleanup
            - --installation={{ .Release.Namespace }}/{{ include "kubegraft.fullname" . }}
            - --kinds={{ include "kubegraft.kinds" . | fromJsonArray | join "," }}
            - --namespaces={{ join "," .Values.namespaces }}
          {{- include "kubegraft.container" . | nindent 10 }}
          resources:
            {{- toYaml .Values.controller.resources | nindent 12 }}
{{- end }}
