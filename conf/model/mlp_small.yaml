# On 3x3 it has the CNN's number of parameters.
kind: mlp
width: 117
depth: 3
encoding: planes
value: false
