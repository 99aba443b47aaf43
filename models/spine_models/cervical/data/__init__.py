"""Labelled films: one typed case, and a reader for each layout."""
