kind: cnn
width: 32
depth: 4
encoding: planes
value: false
