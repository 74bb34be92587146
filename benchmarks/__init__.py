"""Speed, memory and quality beside the peers. Each module's `run()` yields rows of one table."""
