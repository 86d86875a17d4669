"""From params.yaml to the checked, explicit settings of every run."""
