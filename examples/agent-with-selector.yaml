# One agent for every workload labelled runtime=java. It uses the Secret from agent.yaml.
apiVersion: agents.lightrun.com/v1beta
kind: LightrunJavaAgent
metadata:
  name: all-java
spec:
  workloadSelector:
    matchLabels:
      runtime: java
  containerSelector: [app, "*-worker"]
  secretName: lightrun
  serverHostname: app.lightrun.com
  agentTags: [shop]
  agentTagTemplates: ["{name}"]
  initContainer:
    image: lightruncom/k8s-operator-init-java-agent-linux:latest
    securityContext:
      readOnlyRootFilesystem: true
  rollout:
    maxConcurrent: 2
