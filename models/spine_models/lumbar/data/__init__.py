"""Labelled lumbar images, from each of the forms that they come in."""
