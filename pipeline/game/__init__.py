"""The rules of an m,n,k game, its symmetries, its notation and the policy protocol."""
