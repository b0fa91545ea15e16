"""The one way to start a program, the sandbox around it, and redaction of what it prints."""
