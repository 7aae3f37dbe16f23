apiVersion: runner/v1
kind: Provider
metadata: {name: fake}
spec: {type: scripted, script: specs/replies.yaml}
---
apiVersion: runner/v1
kind: Tool
metadata: {name: deploy}
spec:
  description: Deploy a version.
  parameters: {type: object, properties: {version: {type: string}}, required: [version]}
  command: [sh, -c, cat >> ~/deployed.log]
---
apiVersion: runner/v1
kind: Agent
metadata: {name: releaser}
spec: {model: fake/releaser, tools: [deploy]}
---
apiVersion: runner/v1
kind: Mission
metadata: {name: release}
spec: {agent: releaser, goal: Deploy version 1.4.}
