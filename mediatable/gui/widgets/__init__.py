"""Drawing, formatting and layout code that views and panels share."""
