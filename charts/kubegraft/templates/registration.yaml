{{- if eq (include "kubegraft.hasWebhook" .) "true" }}
{{- $name := include "kubegraft.fullname" . }}
{{- $live := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" $name }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "kubegraft.labels" (list $ "webhook") | nindent 4 }}
  annotations:
    {{- /* Or AKS adds to each namespaceSelector and takes it over, which fails the next server-side apply. */}}
    admissions.enforcer/disabled: "true"
  {{- if eq .Values.certificates.mode "cert-manager" }}
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}-webhook
  {{- end }}
webhooks:
  {{- /* "mutate" sees enabled namespaces. "restore" sees, in the others, what was injected earlier. */}}
  {{- $routes := .Values.kinds.lightrun.enabled | ternary (list "mutate" "restore") list }}
  {{- if and $routes (eq (include "kubegraft.podInjection" .) "true") }}{{ $routes = append $routes "pods" }}{{ end }}
  {{- if eq (include "kubegraft.skywalking" .) "true" }}{{ $routes = append $routes "skywalking" }}{{ end }}
  {{- range $route := $routes }}
  {{- $forPods := has $route (list "pods" "skywalking") }}
  {{- $label := eq $route "skywalking" | ternary "swck-injection" "lightrun.com/injection" }}
  {{- $entry := printf "%s.kubegraft.lightrun.com" $route }}
  - name: {{ $entry }}
    admissionReviewVersions: [v1]
    sideEffects: None
    {{- if $forPods }}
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
      {{- if $forPods }}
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
        - {key: {{ $label }}, operator: {{ eq $route "restore" | ternary "NotIn" "In" }}, values: [enabled]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ include "kubegraft.excludedNamespaces" $ }}}
        {{- with $.Values.namespaces }}
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
        {{- end }}
        {{- /* What a platform has added stays. A selector is applied whole, so leaving it out would be a conflict. */}}
        {{- range $live.webhooks }}
        {{- if eq .name $entry }}
        {{- range .namespaceSelector.matchExpressions }}
        {{- if not (has .key (list $label "kubernetes.io/metadata.name")) }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
        {{- end }}
        {{- end }}
    {{- if eq $route "restore" }}
    objectSelector:
      matchExpressions:
        - {key: lightrun.com/injected, operator: Exists}
    {{- else if eq $route "pods" }}
    objectSelector:
      matchExpressions:
        - {key: lightrun.com/injection, operator: NotIn, values: [disabled]}
    {{- else if eq $route "skywalking" }}
    {{- /* Its value may be in any letter case, which a selector cannot say. */}}
    objectSelector:
      matchExpressions:
        - {key: swck-java-agent-injected, operator: Exists}
    {{- end }}
  {{- end }}
{{- end }}
