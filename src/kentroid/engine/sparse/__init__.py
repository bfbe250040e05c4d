"""Sparse rows, against dense centers."""
