"""The model registry, weights, the fast runtime and the feature cache."""
