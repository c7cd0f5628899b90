kind: minimax
moves: optimal  # share evenly among the optimal moves, or the fastest
