# The line net for boards beyond 3x3.
kind: line
width: 32
depth: 4
encoding: planes
shared: false
value: false
outcomes: false
message_scale: 1.0
