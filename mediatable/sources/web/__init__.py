"""Flickr, Openverse and plain URLs. Nothing here runs unless the user requests it."""
