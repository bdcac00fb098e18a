# One agent for every workload labelled runtime=java. It uses the Secret from agent.yaml.
apiVersion: agents.lightrun.com/v1beta
kind: LightrunJavaAgent
metadata:
  name: all-java
spec:
  workloadSelector:
    matchLabels:
      runtime: java
  containerSelector: [app, worker]
  agentEnvVarName: JAVA_TOOL_OPTIONS
  secretName: lightrun
  serverHostname: app.lightrun.com
  agentTags: [shop]
  initContainer:
    image: lightruncom/k8s-operator-init-java-agent-linux:latest
    sharedVolumeName: lightrun
    sharedVolumeMountPath: /lightrun
    securityContext:
      readOnlyRootFilesystem: true
  rollout:
    maxConcurrent: 2
