defaults:
  - common
  - _self_
  - positions: default
  - labels: minimax  # under DVC, params.yaml chooses the labels and the split
  - split: holdout
  - model: mlp
  - train: default
  - callbacks: null
  - logger: null
  - evaluate: default
  - teach: default
  - experiment: null
  - override hydra/output: under_root
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

models: [mlp, cnn, line]  # trained side by side when the command names no model
