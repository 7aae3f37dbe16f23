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
metadata: {name: mean}
spec:
  agent: coder
  goal: mean([]) raises an error here. Backport the fix from main, and nothing else.
  checks: ["python3 -c 'import stats; assert stats.mean([]) == 0'"]
  workspace: {branch: release-1}
