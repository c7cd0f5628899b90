"""Game search. `oracle.py` gives exact values, from a table or by alpha-beta search."""
