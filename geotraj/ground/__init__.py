"""Metres on the ground in every CRS; geometries to packed coordinates, and back."""
