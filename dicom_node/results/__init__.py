"""Findings to Structured Reports, overlays and pictures."""
