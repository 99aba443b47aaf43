"""Measuring the lumbar model against labels."""
