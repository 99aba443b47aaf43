"""Everything DICOM: the network, images as typed inputs, and result objects."""
