"""Importing labels as buckets, and reading buckets as a training set."""
