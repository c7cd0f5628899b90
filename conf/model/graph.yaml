kind: graph
width: 32
depth: 9  # message-passing layers between the empty cells and the lines that can still be won
neighbours: true  # add a cell's number of empty neighbours to its features
value: false
