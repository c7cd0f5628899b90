defaults:
  - _self_
  - positions: default
  - labels: minimax
  - split: holdout
  - model: mlp
  - train: default
  - evaluate: default
  - teach: default
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

root: .                   # holds data/, checkpoints/, reports/ and the MLflow store
name: null                # a subfolder of those three, to keep a run apart from the others
seed: 0
game: 3x3k3
models: [mlp, cnn, line]  # trained side by side when the command names no model
tracking: true            # log to MLflow

hydra:
  output_subdir: null
  sweep:
    dir: ${root}/multirun/${now:%Y-%m-%d_%H-%M-%S}
