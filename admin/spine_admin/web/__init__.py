"""The dashboard, the API and the metrics: one FastAPI app, with no torch in its process."""
