# The Python agent for every workload labelled runtime=python. It uses the Secret from agent.yaml.
apiVersion: agents.lightrun.com/v1beta
kind: LightrunPythonAgent
metadata:
  name: all-python
spec:
  workloadSelector:
    matchLabels:
      runtime: python
  secretName: lightrun
  serverHostname: app.lightrun.com
  agentTagTemplates: ["{name}"]
  # The PYTHONPATH that your images set, which would otherwise be hidden. Write "" if they set none.
  imageEnvVarValue: /app
  initContainer:
    # Built by `make images`, and pushed to a registry of yours.
    image: registry.example/kubegraft-installer-python:1.96.1
