{{- $name := include "kubegraft.fullname" . }}
{{- $webhook := printf "namespace=%q, job=\"%s-webhook\"" .Release.Namespace $name }}
{{- $controller := printf "namespace=%q, job=\"%s-controller\"" .Release.Namespace $name }}
{{- $delegating := include "kubegraft.delegatedKinds" . | fromJsonArray }}
{{- $controllers := $controller }}
{{- if $delegating }}
{{- $controllers = printf "namespace=%q, job=~\"%s-(release-)?controller\"" .Release.Namespace $name }}
{{- end -}}
groups:
  - name: kubegraft
    rules:
      - alert: KubegraftHasNoLeader
        expr: absent(kubegraft_leader{ {{ $controller }} } == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No kubegraft controller is at work, so status, finalizers and certificates stand still.
      {{- if $delegating }}
      - alert: KubegraftReleaseControllerHasNoLeader
        expr: absent(kubegraft_leader{ namespace={{ quote .Release.Namespace }}, job="{{ $name }}-release-controller" } == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No kubegraft release controller is at work, so ArmadaCharts and Installers stand still.
      {{- end }}
      - alert: KubegraftWatchesFail
        expr: sum by (job, resource) (rate(kubegraft_watch_failures_total{namespace={{ quote .Release.Namespace }}}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: kubegraft cannot watch a resource. Its log says why.
      - alert: KubegraftCacheIsNotSynced
        expr: min by (job, resource) (kubegraft_cache_synced{namespace={{ quote .Release.Namespace }}}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: kubegraft has not been able to list a resource, so whatever depends on it stands still.
      - alert: KubegraftCannotReadObjects
        expr: max by (job, resource) (kubegraft_cache_unreadable_objects{namespace={{ quote .Release.Namespace }}}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: kubegraft has set an object aside and ignores its changes. Its log names the object.
      - alert: KubegraftQueueIsStuck
        expr: kubegraft_queue_depth{ {{ $controllers }} } > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Resources of one kind have been waiting for a worker for 15 minutes.
      - alert: KubegraftResourceIsNotReady
        expr: max by (kind, resource_namespace, name) (kubegraft_resource_not_ready{ {{ $controllers }}, reason!="NotEnabled" }) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A resource has not been Ready for 30 minutes. `kubegraft status` says why.
      {{- if .Values.kinds.lightrun.enabled }}
      - alert: KubegraftRolloutHalted
        expr: max by (resource_namespace, name, reason) (kubegraft_rollout_halted{ {{ $controller }} }) > 0
        labels: {severity: warning}
        annotations:
          summary: A revision of an agent has failed, and goes no further. Its status has the evidence.
      - alert: KubegraftAgentWithdrawn
        expr: sum by (reason) (increase(kubegraft_withdrawals_total{ {{ $controller }} }[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: kubegraft has taken an injection back. The agent's Withdrawn Event names the workload.
      - alert: KubegraftPodsCannotStart
        expr: max by (resource_namespace, name) (kubegraft_resource_not_ready{ {{ $controller }}, kind=~".*Lightrun.*", reason=~"Secret(Missing|Incomplete|Invalid)" }) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An agent's Secret is missing or unusable, so new pods of the workloads that have it cannot start.
      {{- end }}
      {{- if eq (include "kubegraft.hasWebhook" .) "true" }}
      - alert: KubegraftWebhookIsDown
        expr: absent(up{ {{ $webhook }} } == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No kubegraft webhook answers, so workloads are not being injected.
      - alert: KubegraftReviewsFail
        expr: sum(rate(kubegraft_admission_reviews_total{ {{ $webhook }}, reason=~"InternalError|AgentsUnknown" }[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The kubegraft webhook admits workloads without having looked at them.
      - alert: KubegraftCertificateExpires
        expr: min(kubegraft_certificate_expiry_timestamp_seconds{ {{ $webhook }} }) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The kubegraft webhook's certificate expires within a week, and has not been renewed.
      {{- end }}
