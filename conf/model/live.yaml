kind: live
width: 32
depth: 6  # message-passing layers between the empty cells and the lines that can still be won
value: false
