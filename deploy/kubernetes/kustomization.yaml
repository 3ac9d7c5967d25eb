# Needs two secrets in the namespace: mcpbench-storage (the AWS_* variables) and mcpbench-prefect (PREFECT_API_URL).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: mcpbench
resources: [namespace.yaml, dask.yaml, prefect-worker.yaml]
images:
  - {name: mcpbench, newName: registry.example.com/mcpbench, newTag: "0.2.0"}
configMapGenerator:
  - name: mcpbench-conf
    files: [benchmark.yaml]
patches:
  - {path: restricted.yaml, target: {kind: Deployment}}
