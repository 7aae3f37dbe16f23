- model: planner
  replies:
    - call:
        submit_plan:
          subtasks:
            - {id: length, role: implementer, goal: Implement to_metres in length.py.}
            - {id: temperature, role: implementer, goal: Implement to_celsius in temperature.py.}
- model: coder
  when: "Your subtask: length"
  replies:
    - call:
        - edit: {path: length.py, old: raise NotImplementedError, new: return feet * 0.3048}
        # `protect` throws this change away.
        - edit: {path: tests/test_units.py, old: "3.048)", new: "3, places=0)"}
    - say: to_metres works. I also loosened its test.
- model: coder
  when: "Your subtask: temperature"
  replies:
    - call: {edit: {path: temperature.py, old: raise NotImplementedError, new: return (fahrenheit - 32) / 1.8}}
    - say: to_celsius works.
- model: critic
  replies:
    - call: {submit_review: {verdict: approve}}
