"""Routes: regions, mining, matching and the result."""
