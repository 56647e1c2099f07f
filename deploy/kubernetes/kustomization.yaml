# kubectl apply --kustomize deploy/kubernetes, once the secret exists. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yaml, redis.yaml, scheduler.yaml, workers.yaml, network.yaml]
images:
  # Build the Dockerfile, push it, and name it here. The server, the scheduler and the workers must run one build.
  - {name: gvf-server, newName: registry.example.org/gvf-server, newTag: 0.2.0}
