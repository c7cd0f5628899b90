# The default pipeline. Slower stages are in experiments/dvc.yaml.
# `python -m pipeline` is `ttt`, taken from this very checkout.
stages:
  enumerate:
    cmd: python -m pipeline enumerate
    deps:
      - pipeline/dataset
      - pipeline/files.py
      - pipeline/game
      - pipeline/options.py
      - pipeline/search
      - pipeline/usercode.py
      - pipeline/stages/enumerate.py
      - pipeline/stages/settings.py
      - pipeline/stages/workspace.py
    params:
      - conf/common.yaml: [game, seed]
      - conf/positions/default.yaml:
    outs:
      - data/positions.parquet

  label:
    cmd: python -m pipeline label labels=${labels}
    deps:
      - data/positions.parquet
      - pipeline/dataset
      - pipeline/evaluation
      - pipeline/files.py
      - pipeline/game
      - pipeline/options.py
      - pipeline/search
      - pipeline/usercode.py
      - pipeline/stages/label.py
      - pipeline/stages/settings.py
      - pipeline/stages/workspace.py
    params:
      - conf/common.yaml: [game, seed]
      - conf/labels/${labels}.yaml:
      - conf/evaluate/default.yaml: [tolerances]
    outs:
      - data/labels.parquet
      - reports/label_audit.json

  split:
    cmd: python -m pipeline split split=${split}
    deps:
      - data/positions.parquet
      - pipeline/dataset
      - pipeline/files.py
      - pipeline/game
      - pipeline/options.py
      - pipeline/search
      - pipeline/usercode.py
      - pipeline/stages/settings.py
      - pipeline/stages/split.py
      - pipeline/stages/workspace.py
    params:
      - conf/common.yaml: [game, seed]
      - conf/split/${split}.yaml:
    outs:
      - data/split.parquet

  train:
    foreach: [mlp, cnn, line]
    do:
      cmd: python -m pipeline train model=${item}
      deps:
        - data/positions.parquet
        - data/labels.parquet
        - data/split.parquet
        - pipeline/dataset
        - pipeline/files.py
        - pipeline/game
        - pipeline/evaluation
        - pipeline/nets
        - pipeline/options.py
        - pipeline/search
        - pipeline/usercode.py
        - pipeline/stages/mlflow_model.py
        - pipeline/stages/settings.py
        - pipeline/stages/tracking.py
        - pipeline/stages/train.py
        - pipeline/stages/workspace.py
        - pipeline/training
      params:
        - conf/common.yaml: [game, seed]
        - conf/model/${item}.yaml:
        - conf/train/default.yaml:
      outs:
        - checkpoints/${item}.safetensors
        - reports/curves/${item}.csv

  evaluate:
    cmd: python -m pipeline evaluate
    deps:
      - data/positions.parquet
      - data/labels.parquet
      - data/split.parquet
      - checkpoints/mlp.safetensors
      - checkpoints/cnn.safetensors
      - checkpoints/line.safetensors
      - reports/curves/mlp.csv
      - reports/curves/cnn.csv
      - reports/curves/line.csv
      - pipeline/dataset
      - pipeline/evaluation
      - pipeline/files.py
      - pipeline/game
      - pipeline/nets
      - pipeline/players/arguments.py
      - pipeline/players/baselines.py
      - pipeline/options.py
      - pipeline/search
      - pipeline/usercode.py
      - pipeline/stages/evaluate.py
      - pipeline/stages/mlflow_model.py
      - pipeline/stages/settings.py
      - pipeline/stages/tracking.py
      - pipeline/stages/workspace.py
    params:
      - conf/common.yaml: [game, seed]
      - conf/config.yaml: [models]
      - conf/evaluate/default.yaml:
    outs:
      - reports/report.html
      - reports/summary.txt
      - reports/evaluation.json
      - reports/accuracy_by_length.csv
    metrics:
      - reports/metrics.json:
          cache: false

plots:
  - Optimal moves by game length:
      x: length
      y:
        reports/accuracy_by_length.csv: [mlp, cnn, line, win-or-block, random]
      y_label: share of positions
  - Training loss:
      x: epoch
      y:
        reports/curves/mlp.csv: train_loss
        reports/curves/cnn.csv: train_loss
        reports/curves/line.csv: train_loss
