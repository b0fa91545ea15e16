"""Records, policy and the rules over them. Nothing here does I/O."""
