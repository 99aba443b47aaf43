"""Alignment and height measurements on lateral cervical radiographs."""
