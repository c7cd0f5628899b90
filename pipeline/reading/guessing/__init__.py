"""Infer a file's layout from its first rows.

1. For each dialect of the file, list the columns that could hold boards.
2. Columns that a header names and that hold a board win. Otherwise those with the most lines
   that parse as boards do, and if others are about as good, the user is asked.
3. The side to move and the answer are then looked for in the other columns.
"""
