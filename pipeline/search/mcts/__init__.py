"""Monte Carlo tree search: UCT with playouts, and PUCT guided by a net."""
