"""Training the lumbar networks: what they are shown, and what they are asked."""
