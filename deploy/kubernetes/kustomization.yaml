# The Secrets runner-work and runner-gateway are yours to make.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - watcher.yaml
  - gateway.yaml
  # - worker.yaml
images:
  - {name: runner, newName: registry.example.com/runner, newTag: 0.1.0}
configMapGenerator:
  - name: runner
    literals:
      - RUNNER_REPOSITORY=https://git.example.com/acme/agents.git
      # - TEMPORAL_ADDRESS=temporal:7233
