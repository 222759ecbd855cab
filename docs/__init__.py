"""Makes the manual a part of the installed package."""
