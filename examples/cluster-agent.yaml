# One Secret and one agent for every namespace labelled tier=services.
# Whoever can create a pod in one of those can read the key.
apiVersion: v1
kind: Secret
metadata:
  name: lightrun
  namespace: kubegraft-system
stringData:
  lightrun_key: replace-with-your-key
  pinned_cert_hash: replace-with-your-hash
---
apiVersion: agents.lightrun.com/v1beta
kind: ClusterLightrunAgent
metadata:
  name: services
spec:
  namespaceSelector:
    matchLabels:
      tier: services
  workloadSelector:
    matchLabels:
      runtime: java
  secretName: lightrun
  serverHostname: app.lightrun.com
  agentTagTemplates: ["{namespace}", "{name}"]
  initContainer:
    image: lightruncom/k8s-operator-init-java-agent-linux:latest
