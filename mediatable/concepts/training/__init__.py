"""Fitting recipes to labelled images."""
