# Build it with: kubectl kustomize examples/kustomize/shop
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
namePrefix: staging-
components:
  - ../component
resources:
  - agent.yaml
  - deployment.yaml
secretGenerator:
  # The credentials are placeholders. Yours are on the agent set-up page of your Lightrun server.
  - name: lightrun
    literals:
      - lightrun_key=replace-with-your-key
      - pinned_cert_hash=replace-with-your-hash
images:
  - name: lightrun-agent
    # Pin a version in production, and choose the variant for your libc and processor.
    newName: lightruncom/k8s-operator-init-java-agent-linux
    newTag: latest
