"""Reading shell lines, JSON and YAML, as people and models write them."""
