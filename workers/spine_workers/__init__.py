"""The pipeline from files to result objects, and the tasks and scheduler that run it."""
