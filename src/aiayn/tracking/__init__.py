"""Copies results into MLflow. Nothing here can change a result, so no stage depends on it."""
