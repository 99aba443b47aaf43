"""Findings drawn as pictures, with no DICOM and no patient identity in them."""
