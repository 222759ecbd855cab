"""Scanning files and scoring them in the background."""
