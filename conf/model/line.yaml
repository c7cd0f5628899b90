kind: line
width: 16
depth: 2       # rounds of messages between cells and lines
encoding: planes
shared: false  # every round uses the same weights
value: false
outcomes: false  # beside the value, also learn whether each move loses, draws or wins
message_scale: 1.0  # under gravity, of what a cell hears from its lines; less learns faster
