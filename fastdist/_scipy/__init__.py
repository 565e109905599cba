"""The corners of scipy.spatial.distance that no bulk call covers."""
