"""The suite that every backend plugin must pass.

Each module in `tables/` has a list `ROWS`. A row names a computation, its inputs, and an oracle that finds the answer
with SciPy, mpmath or NumPy and none of our code. `python -m probabstract_conformance.make_references TABLE` stores the
oracles' answers in `references/`. `test_rows.py` then holds every backend to them.
"""
