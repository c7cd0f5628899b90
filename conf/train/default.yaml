epochs: 30
steps_per_epoch: 100  # null: one pass over the training rows
batch_size: 128       # with no more rows than this, every step sees them all
loss: cross_entropy   # or optimal_set, ranking, move_values, or mse on sigmoid outputs
value_weight: 4.0     # of a value head's squared error, beside that loss
decisive: 1.0         # how many times as often a row is drawn if some move is not a top move
optimizer: adamw      # or sgd, or muon
lr: 0.01
schedule: one_cycle   # or constant
weight_decay: 0.5
momentum: 0.0         # of SGD
dropout: 0.0          # the share of hidden channels silenced for each drawn position
clip: null            # the largest gradient norm
augment: true         # turn or reflect each drawn position at random
attempts: 1           # start afresh until every training row is right, at most this often
accelerator: auto     # a GPU when there is one; or cpu, or gpu
devices: 1            # more than one trains under DDP
threads: 1            # that share each operation, which pays for large nets
workers: 1            # threads that each take a part of the batch, which pays for small ones
precision: float32    # or bfloat16, where the processor has it; weights stay in float32
