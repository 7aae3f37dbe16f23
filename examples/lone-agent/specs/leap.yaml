apiVersion: runner/v1
kind: Provider
metadata: {name: fake}
spec: {type: scripted, script: specs/replies.yaml}
---
apiVersion: runner/v1
kind: Agent
metadata: {name: coder}
spec: {model: fake/coder}
---
apiVersion: runner/v1
kind: Mission
metadata: {name: leap}
spec:
  agent: coder
  goal: is_leap takes 1900 for a leap year. Fix it.
  checks: [python3 -m unittest]
