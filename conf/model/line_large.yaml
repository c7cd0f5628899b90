# The line net for boards beyond 3x3.
kind: line
width: 32
depth: 4
encoding: planes
shared: false
value: false
