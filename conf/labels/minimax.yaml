kind: minimax
moves: optimal  # uniform over the optimal moves, or over the fastest
shards: 1       # as in mcts.yaml
shard: null
