# Short and full-batch, since teaching trains hundreds of nets.
defaults:
  - default
  - _self_

epochs: 1
steps_per_epoch: 200
batch_size: 1024
weight_decay: 0.1
