"""What every other package needs: errors, text, files, locks, programs and redaction."""
