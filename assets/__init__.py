"""Makes the icon a part of the installed package."""
