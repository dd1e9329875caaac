"""Scores, predictions and explanations from a trained run."""
