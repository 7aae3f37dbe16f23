apiVersion: runner/v1
kind: Provider
metadata: {name: fake}
spec: {type: scripted, script: specs/replies.yaml}
---
apiVersion: runner/v1
kind: Agent
metadata: {name: coder}
spec: {model: fake/coder, tools: [git]}
---
apiVersion: runner/v1
kind: Mission
metadata: {name: greeting}
spec:
  agent: coder
  goal: Rebase this branch, so that it has the commit "Trim the name" from main.
  checks: [python3 -m unittest]
  workspace: {branch: feature}
