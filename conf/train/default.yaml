# loss, optimizer and schedule also take a mapping with a _target_; see docs/training.md.
epochs: 30
steps_per_epoch: 50   # null: one pass over the training rows
batch_size: 192       # with no more rows than this, every step sees them all
loss: cross_entropy   # or optimal_set, ranking, margin, move_values, or mse on sigmoid outputs
value_weight: 4.0     # weight of a value head's squared error in the loss
decisive: 1.0         # oversampling factor for rows in which some legal move is not a top move
optimizer: adamw      # or sgd, or muon
lr: 0.01
schedule: one_cycle   # linear warm-up and cosine decay; or constant
weight_decay: 0.5
momentum: 0.0         # of SGD
dropout: 0.0          # the probability of dropping a hidden channel, per position
clip: null            # the largest gradient norm
augment: null         # rotate or reflect each sampled position; null: but for your own moves
attempts: 1           # restarts: at most this many trainings, until every training row is right
accelerator: auto     # a GPU when there is one; or cpu, or gpu
devices: 1            # more than one trains under DDP
threads: 1            # torch's intra-op threads, which speed up large nets
workers: 1            # threads that each take a part of the batch, which speed up small nets
precision: float32    # or bfloat16, where it is supported; weights stay in float32
init: null            # a net to start from, with its architecture: a file, pretrained or runs:/ID
save_every: null      # also keep a net every so many epochs
