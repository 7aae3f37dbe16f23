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
metadata: {name: rounding}
spec:
  agent: coder
  goal: |
    Round discounts to the nearest cent again.

    10% off 995 cents was 896 in v1.0, and is 895 now. Find the commit that changed that.
  checks: [python3 -m unittest]
  workspace:
    git:
      recipes: {unittest: python3 -m unittest}
---
apiVersion: runner/v1
kind: Policy
metadata: {name: git}
spec:
  rules:
    - {match: {tool: git, arguments: {operation: [bisect_start, bisect_reset]}}, decision: allow}
