tolerances: [0, 0.05, 0.1]  # each a number, or a list with one number per game length
max_drawn: 400              # mistakes drawn per net in the report
report: true
training_rows: null         # in a sample, evaluate only this many training rows, evenly spread
per_position: false         # also write per_position.csv, with a row per net and position
games: []                   # other games, by name or file, on which each net is also certified
