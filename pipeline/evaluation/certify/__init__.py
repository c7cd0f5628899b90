"""A proof that a player is unbeatable, or a game that beats it."""
