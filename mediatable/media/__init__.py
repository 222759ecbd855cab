"""Decoding files into upright pixels and metadata."""
