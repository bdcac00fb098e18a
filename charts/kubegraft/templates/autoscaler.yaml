{{- $given := .Values.webhook.autoscaling | default dict }}
{{- if and (eq (include "kubegraft.hasWebhook" $) "true") $given.enabled }}
{{- /* The defaults again: --reuse-values leaves out those that the earlier release did not have. */}}
{{- $min := $given.minReplicas | default 2 | int }}
{{- $max := $given.maxReplicas | default 6 | int }}
{{- $target := dig "targetCPU" "500m" $given | toString }}
{{- if gt $min $max }}
{{- fail (printf "webhook.autoscaling.minReplicas (%d) is above webhook.autoscaling.maxReplicas (%d); lower the first or raise the second" $min $max) }}
{{- end }}
{{- /* Kubernetes would take a percentage such as 70 for that many cores, and never scale up. */}}
{{- if not (regexMatch "^[1-9][0-9]{0,2}m$" $target) }}
{{- fail (printf "webhook.autoscaling.targetCPU is %s; give millicores from 1m to 999m, such as 500m, since a webhook pod can use one core" $target) }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "kubegraft.metadata" (list $ "webhook") | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "kubegraft.fullname" . }}-webhook
  minReplicas: {{ $min }}
  maxReplicas: {{ $max }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        {{- /* Not a share of the request, which is so small that trivial load would exceed it. */}}
        target: {type: AverageValue, averageValue: {{ $target }}}
{{- end }}
