"""What a home holds, for people: file statuses, warnings and the catalog."""
