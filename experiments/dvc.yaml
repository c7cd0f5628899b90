# Stages too slow for `dvc repro`. Name one: dvc repro --force experiments/dvc.yaml:teach
# Their outputs are small and live in git. They depend on their settings and not on the code,
# so that an edit does not cost a rerun; tests certify the nets instead.
stages:
  teach:
    wdir: ..
    cmd: python -m pipeline teach
    params:
      - conf/common.yaml: [game, seed]
      - conf/teaching.yaml:
      - conf/positions/default.yaml:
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
    params:
      - conf/common.yaml: [game, seed]
      - conf/config.yaml: [defaults]
      - conf/positions/default.yaml:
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
    params:
      - conf/common.yaml: [seed]
      - conf/config.yaml: [defaults]
      - conf/positions/default.yaml:
      - conf/evaluate/default.yaml:
      - conf/experiment/4x4.yaml:
      - conf/labels/minimax.yaml:
      - conf/model/cnn.yaml:
      - conf/model/line.yaml:
      - conf/model/line_large.yaml:
      - conf/model/mlp.yaml:
      - conf/split/holdout.yaml:
      - conf/train/default.yaml:
    outs:
      - reports/4x4/summary.txt: {cache: false}

  pretrained_4x4:
    wdir: ..
    cmd:
      - python -m pipeline teach experiment=4x4_teach
      - cp checkpoints/4x4_teach/taught-line_large.safetensors pipeline/players/pretrained/4x4k4.safetensors
    params:
      - conf/common.yaml: [seed]
      - conf/teaching.yaml:
      - conf/positions/default.yaml:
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

  pretrained_4x5:
    wdir: ..
    cmd:
      - python -m pipeline teach experiment=4x5_teach
      - python -m pipeline teach experiment=4x5_teach_on
      - cp checkpoints/4x5_teach_on/taught-graph.safetensors pipeline/players/pretrained/4x5k4.safetensors
    params:
      - conf/common.yaml: [seed]
      - conf/teaching.yaml:
      - conf/positions/default.yaml:
      - conf/experiment/4x5_teach.yaml:
      - conf/experiment/4x5_teach_on.yaml:
      - conf/labels/minimax.yaml:
      - conf/model/graph.yaml:
      - conf/teach/default.yaml:
      - conf/train/default.yaml:
      - conf/train/teach.yaml:
    outs:
      - pipeline/players/pretrained/4x5k4.safetensors: {cache: false}

  pretrained_misere:
    wdir: ..
    cmd:
      - python -m pipeline run experiment=misere
      - cp checkpoints/misere/line.safetensors pipeline/players/pretrained/3x3k3-misere.safetensors
    params:
      - conf/common.yaml: [seed]
      - conf/config.yaml: [defaults]
      - conf/positions/default.yaml:
      - conf/experiment/misere.yaml:
      - conf/experiment/pretrained.yaml:
      - conf/labels/minimax.yaml:
      - conf/model/line.yaml:
      - conf/split/all.yaml:
      - conf/train/default.yaml:
    outs:
      - pipeline/players/pretrained/3x3k3-misere.safetensors: {cache: false}

  pretrained_gravity:
    foreach: [5x5k4-gravity, 4x6k4-gravity]
    do:
      wdir: ..
      cmd:
        - python -m pipeline teach experiment=gravity_teach game=${item} name=${item}
        - cp checkpoints/${item}/taught-line.safetensors pipeline/players/pretrained/${item}.safetensors
      params:
        - conf/common.yaml: [seed]
        - conf/teaching.yaml:
        - conf/positions/default.yaml:
        - conf/experiment/gravity_teach.yaml:
        - conf/labels/minimax.yaml:
        - conf/model/line.yaml:
        - conf/teach/default.yaml:
        - conf/train/default.yaml:
        - conf/train/teach.yaml:
      outs:
        - pipeline/players/pretrained/${item}.safetensors: {cache: false}

  traps:
    wdir: ..
    cmd:
      - python -m pipeline run experiment=traps
      - cp checkpoints/traps/line.safetensors pipeline/players/pretrained/traps/3x3k3.safetensors
    params:
      - conf/common.yaml: [game, seed]
      - conf/config.yaml: [defaults]
      - conf/positions/default.yaml:
      - conf/experiment/traps.yaml:
      - conf/labels/traps.yaml:
      - conf/model/line.yaml:
      - conf/split/all.yaml:
      - conf/train/default.yaml:
    outs:
      - pipeline/players/pretrained/traps/3x3k3.safetensors: {cache: false}

  connect4:
    wdir: ..
    cmd:
      - python -m pipeline run experiment=connect4 split.exclude=${pons_sets}
      - cp checkpoints/connect4/line.safetensors pipeline/players/pretrained/6x7k4-gravity.safetensors
    params:
      - conf/common.yaml: [seed]
      - conf/config.yaml: [defaults]
      - conf/positions/default.yaml:
      - conf/experiment/connect4.yaml:
      - conf/labels/minimax.yaml:
      - conf/model/line.yaml:
      - conf/split/holdout.yaml:
      - conf/train/default.yaml:
    outs:
      - pipeline/players/pretrained/6x7k4-gravity.safetensors: {cache: false}

  winner_certificate:
    wdir: ..
    cmd:
      - python -m pipeline certify winner --prove --require unbeatable --json > winner.json
      - mv winner.json pipeline/players/pretrained/winner/6x7k4-gravity.certificate.json
    deps:
      - pipeline/players/pretrained/winner/6x7k4-gravity.safetensors
    outs:
      - pipeline/players/pretrained/winner/6x7k4-gravity.certificate.json: {cache: false}

  pretrained_hex3:
    wdir: ..
    cmd:
      - python -m pipeline run experiment=hex3
      - cp checkpoints/hex3/live.safetensors pipeline/players/pretrained/hex3.safetensors
    params:
      - conf/common.yaml: [seed]
      - conf/config.yaml: [defaults]
      - conf/positions/default.yaml:
      - conf/experiment/hex3.yaml:
      - conf/labels/minimax.yaml:
      - conf/model/live.yaml:
      - conf/split/all.yaml:
      - conf/train/default.yaml:
    outs:
      - pipeline/players/pretrained/hex3.safetensors: {cache: false}

  pretrained_hex4:
    wdir: ..
    cmd:
      - python -m pipeline teach experiment=hex4
      - cp checkpoints/hex4/taught-live.safetensors pipeline/players/pretrained/hex4.safetensors
    params:
      - conf/common.yaml: [seed]
      - conf/teaching.yaml:
      - conf/positions/default.yaml:
      - conf/experiment/hex4.yaml:
      - conf/labels/minimax.yaml:
      - conf/model/live.yaml:
      - conf/teach/default.yaml:
      - conf/train/default.yaml:
      - conf/train/teach.yaml:
    outs:
      - pipeline/players/pretrained/hex4.safetensors: {cache: false}

  generalist:
    wdir: ..
    cmd:
      - python -m pipeline teach experiment=generalist
      - cp checkpoints/generalist/taught-generalist.safetensors pipeline/players/pretrained/generalist/generalist.safetensors
    params:
      - conf/common.yaml: [game, seed]
      - conf/teaching.yaml:
      - conf/positions/default.yaml:
      - conf/labels/minimax.yaml:
      - conf/experiment/generalist.yaml:
      - conf/model/generalist.yaml:
      - conf/teach/default.yaml:
      - conf/teach/family.yaml:
      - conf/train/default.yaml:
      - conf/train/teach.yaml:
    outs:
      - pipeline/players/pretrained/generalist/generalist.safetensors: {cache: false}
