"""Arrays in, Findings out."""
