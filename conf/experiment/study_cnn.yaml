# @package _global_
# Is the CNN better than the MLP? Both have the default recipe, and a seed's test classes.
name: study_cnn
hydra:
  sweeper:
    params:
      model: mlp,cnn
      split.train_fraction: 0.2,0.8
      seed: range(20)
study:
  x: split.train_fraction
  baseline: model=mlp
  figures: [test.optimal, openings.optimal, all.optimal, certificate.unbeatable]
split:
  test_fraction: 0.2
evaluate:
  report: false
