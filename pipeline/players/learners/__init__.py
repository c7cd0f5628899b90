"""Players that learn from games rather than from labels."""
