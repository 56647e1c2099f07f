# Two servers on one store. One owns it and is ready; the other stands by, and the service passes it over.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gvf
spec:
  replicas: 2
  # A standby is never ready, so a rolling update would wait for ever.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: server}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set GVF_PORT to the address of the service `gvf`.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # It takes a last checkpoint.
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: server}
      containers:
        - name: server
          image: gvf-server
          args: [serve]
          env:
            - {name: GVF_STORE, value: "redis://gvf-redis:6379/0"}
            - {name: GVF_CLUSTER, value: "tcp://gvf-scheduler:8786"}
            # What it may hold itself, while no worker is ready.
            - {name: GVF_MEMORY, value: 512MiB}
            - name: GVF_TOKEN
              valueFrom: {secretKeyRef: {name: gvf, key: GVF_TOKEN}}
            - name: GVF_READ_TOKEN
              valueFrom: {secretKeyRef: {name: gvf, key: GVF_READ_TOKEN, optional: true}}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          # An owner that is cut off from Redis must get no requests once the standby may have taken over.
          readinessProbe: {httpGet: {path: "/readyz?writable=true", port: http}, periodSeconds: 1, timeoutSeconds: 5}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: Service
metadata:
  name: gvf
spec:
  selector: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 8000, targetPort: http}
