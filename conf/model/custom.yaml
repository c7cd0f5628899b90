# Your own torch.nn.Module. It is called with game= and each key that you add by +model.KEY=VALUE.
_target_: ???  # MODULE.CLASS
