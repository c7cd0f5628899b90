kind: generalist
width: 48
depth: 6      # message-passing layers between the empty cells and the lines that can still be won
value: false  # a value head; in training it also predicts the result of each move
