goal: perfect      # no mistake anywhere, from few classes; or unbeatable, from its own walks
rounds: 200        # trainings that growing, drilling or walking may use
# For goal=perfect:
start: 4           # classes drawn at random to begin with
add: 1             # counterexamples added per round, at least
growth: 0.1        # and at least this share of the set
max_classes: null
prune_rounds: 400  # trainings that shrinking may use
set: null          # skip the search and train on this file's boards
sample: null       # seek no small set, but drill on samples of this many classes
net: null          # and start from this file's weights
# For goal=unbeatable:
games: 20000       # of mixed skill, whose positions the first training uses
steps: 500         # of training after each walk, or each sample
decay: 0.7         # of the rate, from each such training to the next
