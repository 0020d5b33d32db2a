"""A model as an MLflow model folder, which works where terracal is not installed."""

from terracal.tracking.packaging._folder import model_files, package, save

__all__ = ["model_files", "package", "save"]
