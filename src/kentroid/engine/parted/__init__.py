"""Rows in parts: the blocks of a file, or of a Dask collection, here or on a cluster."""
