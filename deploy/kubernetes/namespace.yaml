apiVersion: v1
kind: Namespace
metadata:
  name: fleetprof
  labels:
    # For the agent. The collector meets the restricted standard.
    pod-security.kubernetes.io/enforce: privileged
