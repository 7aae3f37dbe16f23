- replies:
    - say: A new file stays in place while the commits change, so the test can judge each of them.
      call:
        - write:
            path: test_prices.py
            content: |
              from unittest import TestCase

              from prices import discounted


              class Discounts(TestCase):
                  def test_half_a_cent_is_not_dropped(self):
                      self.assertEqual(discounted(995, 10), 896)
        - git: {operation: log, tag: v1.0, limit: 1}
    - call: {git: {operation: bisect_start, good: e331e70b8763838013c8a70ebec32a91990031a1}}
    - call: {git: {operation: bisect_run, recipe: unittest, timeout_seconds: 60}}
    - call:
        - git: {operation: diff, scope: commit, commit: 32adebb712b8a723e9e1a2106823977fd3226f1c}
        - git: {operation: bisect_reset}
    - call: {edit: {path: prices.py, old: cents * (100 - percent) //, new: (cents * (100 - percent) + 50) //}}
    - say: 32adebb, "Keep floats out of prices", began to round down. Prices round to the nearest cent again.
