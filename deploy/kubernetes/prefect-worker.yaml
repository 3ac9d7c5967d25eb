apiVersion: apps/v1
kind: Deployment
metadata: {name: prefect-worker}
spec:
  replicas: 1
  selector: {matchLabels: {app: prefect-worker}}
  template:
    metadata: {labels: {app: prefect-worker}}
    spec:
      containers:
        - name: worker
          image: mcpbench
          command: [prefect, worker, start, --pool, mcpbench, --type, process, --install-policy, never, --limit, "1"]
          envFrom: [{secretRef: {name: mcpbench-storage}}, {secretRef: {name: mcpbench-prefect}}]
          volumeMounts: [{name: conf, mountPath: /conf, readOnly: true}]
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
      volumes: [{name: conf, configMap: {name: mcpbench-conf}}]
