"""Everything that can pick a move, and the spec strings that name them."""
