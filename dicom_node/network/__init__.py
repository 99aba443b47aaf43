"""Receiving, sending and querying over DIMSE and DICOMweb."""

import logging

# pynetdicom logs queries and their answers, patients' names included. We log for ourselves.
logging.getLogger("pynetdicom").setLevel(logging.CRITICAL + 1)
