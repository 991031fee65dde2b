"""Exact reasoning about formulas: identities, signs and limits, each within counted work.

None of it uses the rules that `derive` and `stabilize` use, so it can check them.
"""
