"""Bucket edits, undo and backups."""
