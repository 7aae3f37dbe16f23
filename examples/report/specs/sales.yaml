apiVersion: runner/v1
kind: Provider
metadata: {name: fake}
spec: {type: scripted, script: specs/replies.yaml}
---
apiVersion: runner/v1
kind: Agent
metadata: {name: analyst}
spec: {model: fake/analyst}
---
apiVersion: runner/v1
kind: Mission
metadata: {name: sales}
spec:
  agent: analyst
  goal: Which region sold the most? Also write the totals by region to totals.csv.
  artifacts: [totals.csv]
  checks:
    - test "$(wc -l < totals.csv)" -eq 3
