"""The pipeline's stages, their configuration and run tracking."""
