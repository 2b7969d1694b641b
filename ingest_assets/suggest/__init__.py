"""`suggest`: the settings that would turn a log into a training set, guessed from its column names and values.

`samples` reads some rows, `roles` tells which column is which, `sections` words that as settings, `trial` tries
them, and `document` writes them as TOML.
"""
