"""The panels around the central view."""
