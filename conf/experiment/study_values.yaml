# @package _global_
# Does a net choose better if it also learns values, or learns the moves' values alone?
name: study_values
hydra:
  sweeper:
    params:
      case: policy,with_value,move_values
      game: 3x3k3,4x5k4-gravity
      model: mlp,line
      seed: 0,1,2,3,4
study:
  x: case
  figures: [test.optimal, test.optimal_decisive, test.value_accuracy]
case: policy
cases:
  policy: {value: false, loss: cross_entropy}
  with_value: {value: true, loss: cross_entropy}
  move_values: {value: false, loss: move_values}
model:
  value: ${cases.${case}.value}
split:
  train_fraction: 0.4
  validation_share: 0.0
  quota: false
  weights: false
train:
  epochs: 20
  loss: ${cases.${case}.loss}
evaluate:
  report: false
