# Neither Dask nor this Redis asks who is calling. These rules need a network plugin that enforces them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gvf-dask
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gvf}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [scheduler, worker]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: gvf}
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [server, scheduler, worker]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gvf-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: gvf, app.kubernetes.io/component: server}
