"""Receiving, sending and querying over DIMSE and DICOMweb."""
