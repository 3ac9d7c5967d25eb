apiVersion: v1
kind: Service
metadata: {name: dask-scheduler}
spec:
  selector: {app: dask-scheduler}
  ports: [{name: scheduler, port: 8786}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dask-scheduler}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: dask-scheduler}}
  template:
    metadata: {labels: {app: dask-scheduler}}
    spec:
      containers:
        - name: scheduler
          image: mcpbench
          command: [dask, scheduler, --port, "8786", --no-dashboard]
          ports: [{containerPort: 8786}]
          readinessProbe: {tcpSocket: {port: 8786}}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dask-worker}
spec:
  replicas: 4
  selector: {matchLabels: {app: dask-worker}}
  template:
    metadata: {labels: {app: dask-worker}}
    spec:
      containers:
        - name: worker
          image: mcpbench
          # Dask's limit is below the pod's, so a greedy fit is stopped by name before the kernel kills the pod.
          command: [dask, worker, "tcp://dask-scheduler:8786", --nthreads, "1", --memory-limit, 3GiB, --no-dashboard]
          envFrom: [{secretRef: {name: mcpbench-storage}}]
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
