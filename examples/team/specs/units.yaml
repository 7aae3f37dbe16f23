apiVersion: runner/v1
kind: Mission
metadata: {name: units}
spec:
  team: dev
  goal: Implement to_metres and to_celsius.
  checks: [python3 -m unittest]
  protect: [tests/**]
