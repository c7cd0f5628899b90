# One fold of a cross-validation; experiment=crossval sweeps them all.
by: class
folds: 5  # the classes of each length are dealt out evenly among these
fold: 0   # the one that is the test; the others train
weights: true
