"""The commands of `ttt`: flags in, text or JSON out."""
