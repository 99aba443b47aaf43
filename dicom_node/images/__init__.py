"""DICOM files to the models' typed inputs."""
