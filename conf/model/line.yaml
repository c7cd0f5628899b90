kind: line
width: 16
depth: 2       # message-passing layers between cells and lines
encoding: planes
shared: false  # every layer uses the same weights
value: false
outcomes: false  # beside the value, also learn whether each move loses, draws or wins
message_scale: 1.0  # under gravity, scales the messages from lines to cells; lower learns faster
