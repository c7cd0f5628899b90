kind: line
width: 16
depth: 2       # rounds of messages between cells and lines
encoding: planes
shared: false  # every round uses the same weights
value: false
