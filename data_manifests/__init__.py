"""Protocols, pinned sources and the bundled embedding tables."""
