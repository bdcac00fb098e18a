# Kustomize rewrites secretName and the image.
apiVersion: agents.lightrun.com/v1beta
kind: ClusterLightrunAgent
metadata:
  name: all-java
spec:
  runtime: Java
  namespaceSelector:
    matchLabels:
      environment: staging
  workloadSelector:
    matchLabels:
      runtime: java
  secretName: lightrun
  serverHostname: app.lightrun.com
  initContainer:
    image: lightrun-agent
