"""The task machine: start, drive, verify and steer."""
