start: 4           # classes drawn at random to begin with
add: 1             # counterexamples added per round, at least
growth: 0.1        # and at least this share of the set
max_classes: null
rounds: 200        # trainings that growing may use
prune_rounds: 400  # trainings that shrinking may use
set: null          # skip the search and train on this file's boards
