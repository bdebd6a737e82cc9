apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: scintra
labels:
  - pairs: {app.kubernetes.io/name: scintra}
    includeSelectors: true
resources: [deployment.yaml, services.yaml]
# A changed config gets a new name, so the replicas are replaced one by one.
configMapGenerator:
  - name: scintra
    files: [scintra.yaml]
images:
  - name: scintra
    newName: registry.example.org/scintra
    newTag: 0.1.0
