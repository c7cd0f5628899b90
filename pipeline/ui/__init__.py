"""Play in the terminal and in the browser."""
