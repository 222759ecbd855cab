"""Buckets, models, rankings, shots, paths and fields, as read from a table."""
