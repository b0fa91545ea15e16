"""Keys and SSH signatures."""
