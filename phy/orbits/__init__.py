"""Where a satellite is, and what that does to a link."""
