"""Pictures, the interactive map and the HTML report."""
