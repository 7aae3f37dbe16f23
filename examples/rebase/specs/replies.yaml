- replies:
    - call: {git: {operation: log, branch: main}}
    - call: {git: {operation: rebase_start, onto: 12d321696b6d6c04a2e5b2fd6db54546c00f1f80}}
    - say: One side trims the name and the other adds a bang. Both should stay.
      call:
        write:
          path: greeting.py
          content: |
            def greet(name):
                return "Hello, " + name.strip() + "!"
    - call: {git: {operation: rebase_continue}}
    - say: Both commits are on top of "Trim the name". The first conflicted in greet, which now does both.
