# Your own function. It is called with game=, boards= and each key that you add by +labels.KEY=VALUE.
_target_: ???  # MODULE.FUNCTION
