"""Files to columns to matrix, and back."""
