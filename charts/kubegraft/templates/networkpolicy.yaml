{{- if .Values.networkPolicy.enabled }}
{{- $components := (eq (include "kubegraft.hasWebhook" $) "true") | ternary (list "webhook" "controller") (list "controller") }}
{{- if include "kubegraft.delegatedKinds" . | fromJsonArray }}{{ $components = append $components "release-controller" }}{{ end }}
{{- range $components }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kubegraft.metadata" (list $ .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kubegraft.selector" (list $ .) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics}]
      {{- with $.Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if eq . "webhook" }}
    - ports: [{port: https}]
      {{- with $.Values.networkPolicy.webhookFrom }}
      from:
        {{- toYaml . | nindent 8 }}
        - podSelector:
            matchLabels:
              {{- include "kubegraft.selector" (list $ "selftest") | nindent 14 }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
