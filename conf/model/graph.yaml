kind: graph
width: 32
depth: 9  # rounds of messages between the empty cells and the lines that can still be won
value: false
