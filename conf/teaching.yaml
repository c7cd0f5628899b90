# The primary config of `ttt teach`. It lists its own groups, since overriding those of config.yaml
# would also override an experiment's.
defaults:
  - common
  - _self_
  - positions: default
  - labels: minimax
  - split: holdout
  - model: line
  - train: teach
  - evaluate: default
  - teach: default
  - experiment: null
  - override hydra/output: under_root
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

models: []
