"""Build a dataset in three steps, `positions`, `labels` and `split`, each with a Parquet file.

A *position* is a reachable, unfinished board, and its *length* is its number of marks. A *class* is
a position with its rotations and reflections. `dataset.Dataset` holds the three results together.
"""
