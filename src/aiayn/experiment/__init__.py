"""From params.yaml to the plan: every run, with its checked settings."""
