"""Running checks in clean rooms, reading their output, and noticing changes to tests."""
