# The second try comes first, since the first entry that fits is used.
- when: did not pass
  replies:
    - call: {edit: {path: leap.py, old: year % 100 != 0, new: (year % 100 != 0 or year % 400 == 0)}}
    - call: {run: {command: python3 -m unittest}}
    - say: Centuries are not leap years, except every fourth.
- replies:
    - call: {read: {path: leap.py}}
    - call: {edit: {path: leap.py, old: year % 4 == 0, new: year % 4 == 0 and year % 100 != 0}}
    - say: Centuries are not leap years.
