"""Decodes images and sounds, for folders of them and for a table's columns alike."""
