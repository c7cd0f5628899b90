# Stages too slow for `dvc repro`. Name one: dvc repro experiments/dvc.yaml:teach
# Their outputs are small and live in git.
stages:
  teach:
    wdir: ..
    cmd: python -m pipeline teach
    deps: &code
      - pipeline/dataset
      - pipeline/evaluation
      - pipeline/files.py
      - pipeline/game
      - pipeline/nets
      - pipeline/options.py
      - pipeline/players/baselines.py
      - pipeline/reading
      - pipeline/search
      - pipeline/stages
      - pipeline/training
    params:
      - conf/common.yaml: [game, seed]
      - conf/labels/minimax.yaml:
      - conf/model/line.yaml:
      - conf/teach/default.yaml:
      - conf/train/default.yaml:
      - conf/train/teach.yaml:
    outs:
      - checkpoints/taught-line.safetensors: {cache: false}
      - reports/teaching_set.csv: {cache: false}
      - reports/teaching_set.png: {cache: false}

  pretrained:
    wdir: ..
    cmd:
      - python -m pipeline run experiment=pretrained
      - cp checkpoints/pretrained/line.safetensors pipeline/players/pretrained/3x3k3.safetensors
    deps: *code
    params:
      - conf/common.yaml: [game, seed]
      - conf/experiment/pretrained.yaml:
      - conf/labels/minimax.yaml:
      - conf/model/line.yaml:
      - conf/split/all.yaml:
      - conf/train/default.yaml:
    outs:
      - pipeline/players/pretrained/3x3k3.safetensors: {cache: false}

  blind_4x4:
    wdir: ..
    cmd: python -m pipeline run experiment=4x4
    deps: *code
    params:
      - conf/common.yaml: [seed]
      - conf/evaluate/default.yaml:
      - conf/experiment/4x4.yaml:
      - conf/labels/minimax.yaml:
      - conf/model/cnn.yaml:
      - conf/model/line.yaml:
      - conf/model/line_large.yaml:
      - conf/model/mlp.yaml:
      - conf/positions/default.yaml:
      - conf/split/holdout.yaml:
      - conf/train/default.yaml:
    outs:
      - reports/4x4/summary.txt: {cache: false}

  pretrained_4x4:
    wdir: ..
    cmd:
      - python -m pipeline teach experiment=4x4_teach
      - cp checkpoints/4x4_teach/taught-line.safetensors pipeline/players/pretrained/4x4k4.safetensors
    deps: *code
    params:
      - conf/common.yaml: [seed]
      - conf/experiment/4x4_teach.yaml:
      - conf/labels/minimax.yaml:
      - conf/model/line.yaml:
      - conf/model/line_large.yaml:
      - conf/teach/default.yaml:
      - conf/train/default.yaml:
      - conf/train/teach.yaml:
    outs:
      - pipeline/players/pretrained/4x4k4.safetensors: {cache: false}
      - reports/4x4_teach/teaching_set.csv: {cache: false}
