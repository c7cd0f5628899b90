by: class
train_fraction: 1.0
weights: true
exclude: []
