# Of the optimal moves, those that win most often against this player. Quote a spec with options.
kind: traps
opponent: random
