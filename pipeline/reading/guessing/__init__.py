"""The one guess in front of the strict reader: a file's layout, from its first rows.

1. Each way of cutting the file into fields offers the places that could hold boards.
2. A place that a header names and that holds a board wins. Otherwise the one with the most lines
   that read as boards does, and if another is about as good, the user is asked.
3. The side to move and the answer are then looked for in the other columns.
"""
