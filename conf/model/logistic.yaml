kind: logistic
encoding: planes
value: false
