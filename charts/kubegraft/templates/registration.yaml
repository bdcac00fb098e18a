{{- if .Values.kinds.lightrun.enabled }}
{{- $name := include "kubegraft.fullname" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "kubegraft.labels" (list $ "webhook") | nindent 4 }}
  {{- if eq .Values.certificates.mode "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}-webhook
  {{- end }}
webhooks:
  {{- /* "mutate" sees enabled namespaces. "restore" sees, in the others, what was injected earlier. */}}
  {{- $routes := dict "mutate" "In" "restore" "NotIn" }}
  {{- if eq (include "kubegraft.podInjection" .) "true" }}{{ $_ := set $routes "pods" "In" }}{{ end }}
  {{- range $route := list "mutate" "restore" "pods" }}
  {{- with $operator := get $routes $route }}
  - name: {{ $route }}.kubegraft.lightrun.com
    admissionReviewVersions: [v1]
    sideEffects: None
    {{- if eq $route "pods" }}
    failurePolicy: Ignore
    timeoutSeconds: {{ dig "pods" "timeoutSeconds" 2 $.Values.webhook }}
    {{- else }}
    failurePolicy: {{ $.Values.webhook.failurePolicy }}
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
    {{- end }}
    {{- /* Only after a later webhook has rewritten the user's images, say, does the same manifest look the same. */}}
    reinvocationPolicy: IfNeeded
    {{- /* No caBundle: it is written at run time, and Helm leaves alone what it never rendered. */}}
    clientConfig:
      service:
        name: {{ $name }}-webhook
        namespace: {{ $.Release.Namespace | quote }}
        path: /{{ $route }}
    rules:
      {{- if eq $route "pods" }}
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
      {{- else }}
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [cronjobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- end }}
    namespaceSelector:
      matchExpressions:
        - {key: lightrun.com/injection, operator: {{ $operator }}, values: [enabled]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ include "kubegraft.excludedNamespaces" $ }}}
        {{- with $.Values.namespaces }}
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
        {{- end }}
    {{- if eq $route "restore" }}
    objectSelector:
      matchExpressions:
        - {key: lightrun.com/injected, operator: Exists}
    {{- else if eq $route "pods" }}
    objectSelector:
      matchExpressions:
        - {key: lightrun.com/injection, operator: NotIn, values: [disabled]}
    {{- end }}
  {{- end }}
  {{- end }}
{{- end }}
