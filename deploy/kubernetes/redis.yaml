# It has no password, because network.yaml lets only the servers reach it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gvf-redis
spec:
  serviceName: gvf-redis
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        {runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: redis
          image: redis:7.4
          # The settings of ../redis.conf, and room for four times what the workers can hold.
          args:
            [redis-server, --appendonly, "yes", --appendfsync, everysec, --maxmemory-policy, noeviction, --save, "",
             --protected-mode, "no", --maxmemory, 8gb]
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe: {tcpSocket: {port: redis}, periodSeconds: 10, timeoutSeconds: 5}
          readinessProbe: {exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}, periodSeconds: 2, timeoutSeconds: 5}
          resources:
            requests: {cpu: 500m, memory: 12Gi}
            limits: {memory: 12Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 32Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: gvf-redis
spec:
  selector: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
