# The default pipeline. Slower stages are in experiments/dvc.yaml.
# `python -m pipeline` is `ttt`, taken from this very checkout. With --dvc, a stage refuses to read
# a config or a module of yours that is not listed for it here.
vars:
  - conf/config.yaml:models
  - conf/labels/file.yaml:path

stages:
  enumerate:
    cmd: python -m pipeline enumerate --dvc labels=${labels}
    deps:
      - ${path}
      - games
      - pipeline/__main__.py
      - pipeline/cli.py
      - pipeline/commands/stage.py
      - pipeline/config
      - pipeline/dataset
      - pipeline/game
      - pipeline/reading
      - pipeline/runtime
      - pipeline/search
      - pipeline/stages/checks.py
      - pipeline/stages/dvc.py
      - pipeline/stages/enumerate.py
      - pipeline/stages/run.py
      - pipeline/stages/workspace.py
    params:
      - conf/common.yaml:
      - conf/config.yaml:
      - conf/labels/${labels}.yaml:
      - conf/positions/default.yaml:
      - params.yaml:  # all of it, so that a key which no stage reads is refused
    outs:
      - data/positions.parquet

  label:
    cmd: python -m pipeline label --dvc labels=${labels}
    deps:
      - data/positions.parquet
      - ${path}
      - pipeline/__main__.py
      - pipeline/cli.py
      - pipeline/commands/stage.py
      - pipeline/config
      - pipeline/dataset
      - pipeline/evaluation
      - pipeline/game
      - pipeline/players/shipped.py
      - pipeline/reading
      - pipeline/reporting/text.py
      - pipeline/runtime
      - pipeline/search
      - pipeline/stages/checks.py
      - pipeline/stages/dvc.py
      - pipeline/stages/label.py
      - pipeline/stages/run.py
      - pipeline/stages/workspace.py
    params:
      - conf/common.yaml:
      - conf/config.yaml:
      - conf/labels/${labels}.yaml:
      - conf/evaluate/default.yaml: [tolerances]
    outs:
      - data/labels.parquet
      - reports/label_audit.json

  split:
    cmd: python -m pipeline split --dvc split=${split}
    deps:
      - data/positions.parquet
      - pipeline/__main__.py
      - pipeline/cli.py
      - pipeline/commands/stage.py
      - pipeline/config
      - pipeline/dataset
      - pipeline/game
      - pipeline/runtime
      - pipeline/search
      - pipeline/stages/checks.py
      - pipeline/stages/dvc.py
      - pipeline/stages/run.py
      - pipeline/stages/split.py
      - pipeline/stages/workspace.py
    params:
      - conf/common.yaml:
      - conf/config.yaml:
      - conf/split/${split}.yaml:
      - conf/split/holdout.yaml:
    outs:
      - data/split.parquet

  train:
    foreach: ${models}
    do:
      cmd: python -m pipeline train --dvc model=${item}
      deps:
        - data/positions.parquet
        - data/labels.parquet
        - data/split.parquet
        - pipeline/__main__.py
        - pipeline/cli.py
        - pipeline/commands/stage.py
        - pipeline/config
        - pipeline/dataset
        - pipeline/evaluation
        - pipeline/game
        - pipeline/nets
        - pipeline/players/external/trial.py
        - pipeline/players/shipped.py
        - pipeline/runtime
        - pipeline/search
        - pipeline/stages/checks.py
        - pipeline/stages/dvc.py
        - pipeline/stages/run.py
        - pipeline/stages/train.py
        - pipeline/stages/workspace.py
        - pipeline/tracking
        - pipeline/training
      params:
        - conf/common.yaml:
        - conf/config.yaml: [defaults]
        - conf/model/${item}.yaml:
        - conf/train/default.yaml:
        - conf/train/teach.yaml:
      outs:
        - checkpoints/${item}.safetensors
        - reports/curves/${item}.csv
        - reports/trained/${item}.sha256

  evaluate:
    cmd: python -m pipeline evaluate --dvc
    deps:
      - reports/curves
      - games
      - reports/trained  # stands for the nets, since a list of deps cannot follow `models`
      - data/positions.parquet
      - data/labels.parquet
      - data/split.parquet
      - pipeline/__main__.py
      - pipeline/cli.py
      - pipeline/commands/stage.py
      - pipeline/config
      - pipeline/dataset
      - pipeline/evaluation
      - pipeline/game
      - pipeline/nets
      - pipeline/players/arguments.py
      - pipeline/players/baselines.py
      - pipeline/players/external/trial.py
      - pipeline/players/shipped.py
      - pipeline/reporting
      - pipeline/runtime
      - pipeline/search
      - pipeline/stages/checks.py
      - pipeline/stages/dvc.py
      - pipeline/stages/evaluate.py
      - pipeline/stages/evaluation_log.py
      - pipeline/stages/run.py
      - pipeline/stages/workspace.py
      - pipeline/tracking
    params:
      - conf/common.yaml:
      - conf/config.yaml:
      - conf/evaluate/default.yaml:
    outs:
      - reports/report.html
      - reports/summary.txt
      - reports/evaluation.json
      - reports/accuracy_by_length.csv
      - reports/plots
    metrics:
      - reports/metrics.json:
          cache: false

plots:
  - Accuracy by game length:
      template: .dvc/plots/by_player.json
      x: length
      y:
        reports/plots/accuracy.csv: share
      y_label: share of positions
  - Training loss:
      template: .dvc/plots/by_player.json
      x: epoch
      y:
        reports/plots/loss.csv: loss
