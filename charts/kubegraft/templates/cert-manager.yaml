{{- if and (eq (include "kubegraft.hasWebhook" $) "true") (eq .Values.certificates.mode "cert-manager") }}
{{- $name := include "kubegraft.fullname" . }}
{{- $issuer := .Values.certificates.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "name" (printf "%s-ca" $name) "kind" "Issuer" }}
{{- /* A CA in between, so that renewing the serving certificate does not change caBundle. */}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "kubegraft.metadata" (list $ "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "kubegraft.metadata" (list $ "ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: {{ .Values.certificates.caLifetime }}
  {{- /* With the same key, what the CA signed before a renewal is still trusted after it. */}}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed, kind: Issuer}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "kubegraft.metadata" (list $ "ca") | nindent 2 }}
spec:
  ca:
    secretName: {{ $name }}-ca
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "kubegraft.metadata" (list $ "webhook") | nindent 2 }}
spec:
  secretName: {{ include "kubegraft.secretName" . | quote }}
  dnsNames: [{{ include "kubegraft.webhookHost" . }}]
  usages: [digital signature, server auth]
  duration: {{ .Values.certificates.lifetime }}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {{ toJson $issuer }}
{{- end }}
