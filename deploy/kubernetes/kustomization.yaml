# docs/deployment.md has the first start.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleetprof
resources:
  - namespace.yaml
  - collector.yaml
  - agent.yaml
# Build them with deploy/container/Containerfile, and name your registry here.
images:
  - {name: fleetprof-agent, newName: registry.example/fleetprof-agent, newTag: 0.1.0}
  - {name: fleetprof-collector, newName: registry.example/fleetprof-collector, newTag: 0.1.0}
