"""The neural networks, each usable on its own."""
