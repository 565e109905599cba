"""Mahalanobis models and information measures."""
