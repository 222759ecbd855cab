"""The linked views of the pictures."""
