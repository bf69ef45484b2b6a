"""What `compare` checks in one case."""
