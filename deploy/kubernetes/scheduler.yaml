# Whoever reaches this port can run any code on the workers. network.yaml keeps it private: never expose it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gvf-scheduler
spec:
  replicas: 1
  # Two at once would each get some of the workers.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: scheduler}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: scheduler
          image: gvf-server
          command: [dask, scheduler]
          args: [--host, $(POD_IP), --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: dask, containerPort: 8786}
          startupProbe: {tcpSocket: {port: dask}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {tcpSocket: {port: dask}, periodSeconds: 10}
          readinessProbe: {tcpSocket: {port: dask}, periodSeconds: 10}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: Service
metadata:
  name: gvf-scheduler
spec:
  selector: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: scheduler}
  ports:
    - {name: dask, port: 8786, targetPort: dask}
