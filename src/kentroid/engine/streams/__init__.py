"""K-means on batches that are each seen once."""
