kind: resnet
width: 29  # channels; on 3x3 it then has the CNN's number of parameters
depth: 2   # residual blocks of two convolutions
encoding: planes
value: false
