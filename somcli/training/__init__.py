"""The algorithms, each written once against the backend interface."""
