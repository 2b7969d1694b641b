"""Keeping customers' ids out of what is stored beyond the home, where `forget` can't reach."""

import re

_SHARED_KEY = re.compile(r"the customer ids .*? share a key")


def without_customers(message: str) -> str:
    return _SHARED_KEY.sub("two customer ids, which `ingest-assets run` names, share a key", message)
