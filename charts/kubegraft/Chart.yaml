apiVersion: v2
name: kubegraft
description: Injects the Lightrun agents for Java, Node.js and Python into workloads at admission time
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
keywords: [operator, admission-webhook, lightrun]
annotations:
  licenses: Apache-2.0
