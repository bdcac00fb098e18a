# The credentials are placeholders. Yours are on the agent set-up page of your Lightrun server.
apiVersion: v1
kind: Secret
metadata:
  name: lightrun
stringData:
  lightrun_key: replace-with-your-key
  pinned_cert_hash: replace-with-your-hash
---
apiVersion: agents.lightrun.com/v1beta
kind: LightrunJavaAgent
metadata:
  name: checkout
spec:
  workloadType: Deployment
  workloadName: checkout
  secretName: lightrun
  serverHostname: app.lightrun.com
  agentTags: [checkout]
  initContainer:
    # Pin a version in production, and choose the variant for your libc and processor.
    image: lightruncom/k8s-operator-init-java-agent-linux:latest
