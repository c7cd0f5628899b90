# The article's values.
kind: mcts
iterations: 200
playouts: 10
exploration: 1.4142
shards: 1    # parts that are labelled and stored separately
shard: null  # make only this shard; `ttt label -m` sets it
