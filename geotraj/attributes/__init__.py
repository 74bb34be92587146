"""Subspace clusters and outliers on attribute columns."""
