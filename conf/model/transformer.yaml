kind: transformer
width: 32      # numbers per token
depth: 2
heads: 4
widening: 3.5  # of the dense block; on 3x3 it then has the CNN's number of parameters
value: false
