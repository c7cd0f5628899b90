kind: graph
width: 32
depth: 9  # rounds of messages between the empty cells and the lines that can still be won
neighbours: true  # tell a cell how many of its neighbours are empty
value: false
