# @package _global_
# Does balancing by game length help? A seed's test classes are the same in every case.
name: study_balance
hydra:
  sweeper:
    params:
      split.train_fraction: 0.2,0.4,0.6
      case: none,quota,weights,both
      seed: range(20)
study:
  x: split.train_fraction
  baseline: case=none
  figures: [test.optimal, openings.optimal, all.optimal, certificate.unbeatable]
case: none
cases:
  none: {quota: false, weights: false}
  quota: {quota: true, weights: false}
  weights: {quota: false, weights: true}
  both: {quota: true, weights: true}
split:
  test_fraction: 0.2
  quota: ${cases.${case}.quota}
  weights: ${cases.${case}.weights}
train:
  epochs: 20
evaluate:
  report: false
