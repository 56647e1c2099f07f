# One core each. A third of a worker's memory is for hordes; docs/scaling.md says how many to run.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gvf-workers
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: gvf-server
          command: [dask, worker, "tcp://gvf-scheduler:8786"]
          # Kubernetes restarts it, so it needs no nanny.
          args:
            [--host, $(POD_IP), --worker-port, "8788", --nthreads, "1", --memory-limit, $(MEMORY_BYTES), --no-nanny,
             --no-dashboard, --dashboard-address, "$(POD_IP):8789"]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: MEMORY_BYTES
              valueFrom: {resourceFieldRef: {resource: limits.memory}}
            - {name: OPENBLAS_NUM_THREADS, value: "1"}
          ports:
            - {name: dask, containerPort: 8788}
            - {name: http, containerPort: 8789}
          startupProbe: {httpGet: {path: /health, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /health, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          resources:
            requests: {cpu: "1", memory: 3Gi}
            limits: {memory: 3Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
