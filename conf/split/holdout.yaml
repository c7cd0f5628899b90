# The test is drawn first, from every game length that has three classes or more.
by: class              # or position, which leaks symmetric positions into the test set
train_fraction: 0.8
validation_share: 0.5  # fraction of the held-out classes; the test set gets the rest
test_fraction: null    # if set, this is the test's share of the classes, and validation gets the rest
quota: true            # of what the test leaves, train on as many classes of each length as it allows
weights: true          # each length is drawn equally often in training
folds: null            # see fold.yaml
fold: null
test_lengths: null     # see length.yaml
exclude: []            # files or folders of boards whose classes (or positions) go to the test set
