"""What the judging found, as text, plots and HTML."""
