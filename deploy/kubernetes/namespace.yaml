apiVersion: v1
kind: Namespace
metadata:
  name: mcpbench
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# A Dask port runs any code sent to it, so only this namespace may reach one.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: same-namespace-only}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {}}]
