"""The tool commands of `ttt`: flags in, text or JSON out."""
