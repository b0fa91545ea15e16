"""Supervise coding agents from inside git."""

__version__ = "0.2.0"
