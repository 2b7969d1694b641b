"""The outputs with a row for each item shown: `example_labels` and `example_features`."""
