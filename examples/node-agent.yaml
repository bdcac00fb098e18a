# The Node.js agent for every workload labelled runtime=node. It uses the Secret from agent.yaml.
apiVersion: agents.lightrun.com/v1beta
kind: LightrunNodeAgent
metadata:
  name: all-node
spec:
  workloadSelector:
    matchLabels:
      runtime: node
  secretName: lightrun
  serverHostname: app.lightrun.com
  agentTagTemplates: ["{name}"]
  initContainer:
    # Built by `make images`, and pushed to a registry of yours.
    image: registry.example/kubegraft-installer-node:1.69.1
