# Build it with: kubectl kustomize examples/kustomize/cluster
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Where kubegraft runs, and so where the Secret belongs. Kustomize puts it on the cluster-scoped agent too: the API
# server ignores it there, but Kustomize follows a name only within one namespace.
namespace: kubegraft-system
components:
  - ../component
resources:
  - agent.yaml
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
