"""Scores and costs of trained models."""
