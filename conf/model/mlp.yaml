kind: mlp
width: 128
depth: 3
encoding: planes  # own and opponent planes, or signed: +1, -1, 0
value: false  # also learn the position's value
