"""What the project remembers, and tells its workers."""
