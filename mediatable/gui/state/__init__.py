"""State that the widgets share, and background tasks."""
