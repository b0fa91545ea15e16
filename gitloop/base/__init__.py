"""What every other package needs: errors and safe text."""
