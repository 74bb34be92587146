"""Lanes: the network of stretches that many tracks share."""
