# The agents that work on runner itself. No mission is committed: use `runner try "GOAL" --with dev`.
apiVersion: runner/v1
kind: Agent
metadata: {name: planner}
spec:
  model: anthropic/claude-sonnet-5-6
  mode: plan
  instructions: |
    The layers in pyproject.toml say which package may import which; put each change in the lowest that fits.
    A subtask includes its tests and its page under docs/.
---
apiVersion: runner/v1
kind: Agent
metadata: {name: coder}
spec:
  model: anthropic/claude-sonnet-5-6
  instructions: |
    Write typed, simple Python, with one job per file. Comments are short and give reasons.
    Only runner/git runs git, and commands import what they need when they run.
    Test through the command line against real git, as tests/e2e does.
---
apiVersion: runner/v1
kind: Agent
metadata: {name: critic}
spec:
  model: anthropic/claude-sonnet-5-6
  mode: review
  instructions: |
    Ask what happens if the process dies, or another runner races it, at each step of the change.
    Look for logic that is written twice, and for tests that would pass without the change.
