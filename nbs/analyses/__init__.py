"""Parameterised notebooks that papermill runs."""
