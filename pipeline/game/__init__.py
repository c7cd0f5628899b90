"""A game's rules, its symmetries, its notation and the policy protocol."""
