apiVersion: runner/v1
kind: Team
metadata: {name: dev}
spec:
  lead: planner
  members:
    - {agent: coder, role: implementer}
    - {agent: critic, role: reviewer}
  planMode: manual
