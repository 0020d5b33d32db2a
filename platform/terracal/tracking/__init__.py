"""The MLflow mirror of the result store, and the packaging of models."""
