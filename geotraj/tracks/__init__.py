"""Tracks: building them from fixes, thinning, measuring and comparing them."""
