# Test on whole game lengths, which training never sees.
by: class
test_lengths: [0, 1, 2]
train_fraction: 1.0  # of the other lengths; validation gets the rest of them
quota: false
weights: true
exclude: []
