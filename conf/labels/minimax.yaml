kind: minimax
moves: optimal  # share evenly among the optimal moves, or the fastest
shards: 1       # as in mcts.yaml
shard: null
