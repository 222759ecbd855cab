"""Signature storage, and every feature that compares signatures."""
