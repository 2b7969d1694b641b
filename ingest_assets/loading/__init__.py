"""One scan's work: reading files into landed copies, holding those to the erasure list, and typing them."""
