"""Commands behind the menus and keys."""
