"""Readers of boards and files as people write and save them."""
