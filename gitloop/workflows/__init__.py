"""What the commands do, one file each. Nothing here parses arguments or prints."""
