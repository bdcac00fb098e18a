# List this folder under `components`, and Kustomize keeps the names and the image in an agent up to date.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  # Without .yaml, so that commands which read every manifest in a folder pass it by.
  - kustomizeconfig
