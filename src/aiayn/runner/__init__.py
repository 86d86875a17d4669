"""`aiayn repro`: the stages of dvc.yaml, run side by side, and what every stage checks."""
