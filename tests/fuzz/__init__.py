"""Our parsers, each as a function of bytes that may raise only what its caller expects."""
