kind: logistic
encoding: planes
