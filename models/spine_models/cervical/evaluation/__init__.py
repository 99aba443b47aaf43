"""Scoring a cervical model."""
