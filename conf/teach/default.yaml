goal: perfect      # no mistake anywhere; or unbeatable, by hard-example mining along the walk
rounds: 200        # the most rounds of growing a teaching set, or of mining
# For goal=perfect:
start: 4           # classes drawn at random to begin with
add: 1             # counterexamples added per round, at least
growth: 0.1        # and at least this fraction of the set
max_classes: null
prune_rounds: 400  # the most rounds of shrinking the set
set: null          # skip the search and train on this file's boards
sample: null       # seek no small set, but mine hard examples in samples of this many classes
net: null          # and start from this file's weights
# For goal=unbeatable:
games: 20000       # games of mixed skill, whose positions the first round trains on
position: null     # walk from this board, with the net to move
# For both kinds of mining:
steps: 500         # optimiser steps in each round after the first
decay: 0.7         # the learning rate's decay per round
schedule: []       # or a mapping per round, from the first, with its own lr and steps; the last repeats
