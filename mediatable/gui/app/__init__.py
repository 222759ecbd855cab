"""Application start-up and desktop integration."""
