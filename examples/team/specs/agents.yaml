apiVersion: runner/v1
kind: Provider
metadata: {name: fake}
spec: {type: scripted, script: specs/replies.yaml}
---
apiVersion: runner/v1
kind: Agent
metadata: {name: planner}
spec: {model: fake/planner, mode: plan}
---
apiVersion: runner/v1
kind: Agent
metadata: {name: coder}
spec: {model: fake/coder, mode: build}
---
apiVersion: runner/v1
kind: Agent
metadata: {name: critic}
spec: {model: fake/critic, mode: review}
