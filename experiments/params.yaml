# The folder of Pascal Pons's six Connect Four test sets, from the project's top folder.
# docs/connect4.md says where to get them.
pons_sets: data/pons
