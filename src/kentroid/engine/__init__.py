"""k-means on numbers: metrics, seeding, Lloyd, single-row moves and the search."""
