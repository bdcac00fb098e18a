# Kustomize rewrites workloadName, secretName and the image.
apiVersion: agents.lightrun.com/v1beta
kind: LightrunJavaAgent
metadata:
  name: checkout
spec:
  workloadType: Deployment
  workloadName: checkout
  secretName: lightrun
  serverHostname: app.lightrun.com
  initContainer:
    image: lightrun-agent
