by: class              # or position, which leaks twins into the test
train_fraction: 0.8
validation_share: 0.5  # of what training leaves; the test gets the rest
test_fraction: null    # if set, the test is drawn first and blind, and validation gets the rest
quota: true            # as many training classes from each length as the lengths allow
weights: true          # each length is drawn equally often in training
folds: null            # see fold.yaml
fold: null
exclude: []            # files of boards, or folders of them, whose classes all go to the test
