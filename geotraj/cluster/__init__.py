"""Clustering on plain arrays: nothing here knows of pandas, geometry or a CRS."""
