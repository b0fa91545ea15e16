"""Supervise coding agents from inside git."""

__version__ = "0.1.0"
