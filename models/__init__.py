"""Makes the trained models a part of the installed package."""
