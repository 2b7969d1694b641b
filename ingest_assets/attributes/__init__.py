"""Datasets of items and customers: typing their files, and keeping just their changes."""
