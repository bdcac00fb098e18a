{{- define "kubegraft.selftest.rights" -}}
{{- $name := include "kubegraft.fullname" . -}}
clusterRules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name | quote }}]
    verbs: [get]
ownRules:
  - {apiGroups: [""], resources: [services], resourceNames: [{{ $name }}-webhook], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}-controller], verbs: [get]}
  {{- if include "kubegraft.delegatedKinds" . | fromJsonArray }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}-release-controller], verbs: [get]}
  {{- end }}
{{- end }}

{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $id := dict "root" $ "component" "selftest" "annotations" (merge (dict "helm.sh/hook-weight" "-1") $hook) }}
{{- include "kubegraft.account" (merge (include "kubegraft.selftest.rights" . | fromYaml) $id) }}
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "kubegraft.metadata" (list $ "selftest") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    {{- /* Kept after it has passed, or `helm test --logs` would find nothing. */}}
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "kubegraft.pod" (list $ "selftest" .Values.controller) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: selftest
      args:
        - selftest
        - {{ include "kubegraft.fullname" . | quote }}
        - {{ (eq (include "kubegraft.hasWebhook" $) "true") | ternary "--webhook" "--no-webhook" }}
        {{- if include "kubegraft.delegatedKinds" . | fromJsonArray }}
        - --release-controller
        {{- end }}
      {{- include "kubegraft.container" . | nindent 6 }}
      resources:
        {{- toYaml .Values.controller.resources | nindent 8 }}
