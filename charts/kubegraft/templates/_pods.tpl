{{/* What every pod of the chart has. Takes (list $ "component" scheduling-values). */}}
{{- define "kubegraft.pod" -}}
{{- $ := first . -}}
serviceAccountName: {{ include "kubegraft.fullname" $ }}-{{ index . 1 }}
{{- /* A Service named kubegraft would put KUBEGRAFT_PORT=tcp://... among our settings. */}}
enableServiceLinks: false
securityContext:
  {{- toYaml $.Values.podSecurityContext | nindent 2 }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $field, $value := pick (last .) "affinity" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with $value }}
{{ toYaml (dict $field .) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "kubegraft.container" -}}
image: {{ include "kubegraft.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
{{- end }}

{{/* Takes (list settings-by-name further-entries). An entry replaces the setting of its name. */}}
{{- define "kubegraft.env" -}}
{{- $entries := dict }}
{{- range $name, $value := first . }}
{{- if toString $value }}{{ $_ := set $entries $name (dict "name" $name "value" (toString $value)) }}{{ end }}
{{- end }}
{{- range last . }}{{ $_ := unset $entries .name }}{{ end }}
{{- $env := list }}
{{- range $entries }}{{ $env = append $env . }}{{ end }}
{{- concat $env (last .) | toYaml }}
{{- end }}

{{/* Takes (list "field" inherited own). Both lists as one, in JSON. An own entry replaces those with the same field. */}}
{{- define "kubegraft.overlay" -}}
{{- $field := first . }}
{{- $entries := dict }}
{{- $order := list }}
{{- range concat (index . 1 | default list) (last . | default list) }}
{{- $_ := set $entries (get . $field) . }}
{{- $order = append $order (get . $field) }}
{{- end }}
{{- $result := list }}
{{- range uniq $order }}{{ $result = append $result (get $entries .) }}{{ end }}
{{- toJson $result }}
{{- end }}

{{/* The `container` and `pod` of a controller for kubegraft.process. Takes (list "name-of-its-values" values). */}}
{{- define "kubegraft.volumes" -}}
{{- $where := first . }}
{{- $volumes := (last .).extraVolumes | default list }}
{{- $mounts := (last .).extraVolumeMounts | default list }}
{{- $names := list "scratch" }}
{{- range $volumes }}
{{- if has .name $names }}{{ fail (printf "%s.extraVolumes: the pod already has a volume named %s; choose another name" $where .name) }}{{ end }}
{{- $names = append $names .name }}
{{- end }}
{{- $paths := list "/tmp" }}
{{- range $mounts }}
{{- if not (has .name $names) }}{{ fail (printf "%s.extraVolumeMounts: there is no volume named %s; add it to %s.extraVolumes" $where .name $where) }}{{ end }}
{{- if has (clean .mountPath) $paths }}{{ fail (printf "%s.extraVolumeMounts: something is already mounted at %s; choose another mountPath" $where .mountPath) }}{{ end }}
{{- $paths = append $paths (clean .mountPath) }}
{{- end -}}
container: |-
  volumeMounts:
    - {name: scratch, mountPath: /tmp}
    {{- with $mounts }}{{ toYaml . | nindent 4 }}{{ end }}
pod: |-
  volumes:
    - name: scratch
      emptyDir: {sizeLimit: 2Gi}
    {{- with $volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}

{{/*
The Deployment, Service and disruption budget of one process. Takes a dict of root, component, settings and env,
and as YAML text: pod, container, ports and servicePorts. Its values and its command are those of the
component's name, unless the dict has them too.
*/}}
{{- define "kubegraft.process" -}}
{{- $ := .root }}
{{- $id := list $ .component }}
{{- $values := get . "values" | default (get $.Values .component) }}
{{- $selector := include "kubegraft.selector" $id | fromYaml }}
{{- $settings := dict "KUBEGRAFT_LOG_LEVEL" $.Values.logLevel "KUBEGRAFT_LOG_FORMAT" $.Values.logFormat }}
{{- $_ := set $settings "KUBEGRAFT_NAMESPACES" (join "," $.Values.namespaces) }}
{{- $_ := set $settings "KUBEGRAFT_METRICS_PORT" (int $values.metricsPort) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubegraft.metadata" $id | nindent 2 }}
spec:
  {{- if not ($values.autoscaling | default dict).enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    {{- /* On the host's network, an extra pod might find no node with its port free. */}}
    rollingUpdate: {{ if $values.hostNetwork }}{maxSurge: 0, maxUnavailable: 1}{{ else }}{maxSurge: 1, maxUnavailable: 0}{{ end }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "kubegraft.labels" $id | fromYaml) $values.podLabels | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "kubegraft.pod" (list $ .component $values) | nindent 6 }}
      topologySpreadConstraints:
        {{- with $values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- toYaml $selector | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- .pod | nindent 6 }}
      containers:
        - name: {{ .component }}
          args: [{{ .command | default .component }}]
          {{- include "kubegraft.container" $ | nindent 10 }}
          env:
            {{- $env := include "kubegraft.overlay" (list "name" .env $values.env) | fromJsonArray }}
            {{- include "kubegraft.env" (list (merge $settings .settings) $env) | nindent 12 }}
          ports:
            - {name: metrics, containerPort: {{ $values.metricsPort }}}
            {{- with .ports }}{{ . | nindent 12 }}{{ end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          {{- .container | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "kubegraft.metadata" $id | nindent 2 }}
spec:
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
    {{- with .servicePorts }}{{ . | nindent 4 }}{{ end }}
{{- with $values.podDisruptionBudget }}
{{- if .enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kubegraft.metadata" $id | nindent 2 }}
spec:
  {{- if kindIs "invalid" .minAvailable }}
  maxUnavailable: {{ toJson .maxUnavailable }}
  {{- else }}
  minAvailable: {{ toJson .minAvailable }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
