# The article's values.
kind: mcts
iterations: 200
playouts: 10
exploration: 1.4142
shards: 1    # pieces that are labelled and stored separately
shard: null  # make only this piece; `ttt label -m` sets it
