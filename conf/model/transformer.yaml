kind: transformer
width: 32      # embedding size
depth: 2
heads: 4
widening: 3.5  # feed-forward size over width; on 3x3 it then has the CNN's number of parameters
value: false
