# The article's split. Most test positions are symmetric to a training one; the stage says how many.
by: position
train_fraction: 0.8
validation_share: 0.0
quota: false
weights: false
exclude: []
