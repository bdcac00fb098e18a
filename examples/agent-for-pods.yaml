# One agent for every pod labelled runtime=java, whoever owns it. It uses the Secret from agent.yaml.
apiVersion: agents.lightrun.com/v1beta
kind: LightrunJavaAgent
metadata:
  name: java-pods
spec:
  podSelector:
    matchLabels:
      runtime: java
  secretName: lightrun
  serverHostname: app.lightrun.com
  agentTagTemplates: ["{kind}-{name}"]
  initContainer:
    image: lightruncom/k8s-operator-init-java-agent-linux:latest
  rollout:
    # Left out, running pods stay as they are until something else replaces them.
    restartPods: true
