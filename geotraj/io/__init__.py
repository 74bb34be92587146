"""Files in and out, and recognising the mover, time and position columns."""
