# One fold of a cross-validation; experiment=crossval sweeps them all.
by: class
folds: 5  # the classes of each length are divided evenly among these
fold: 0   # the test fold; the others are the training set
weights: true
