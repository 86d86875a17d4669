"""From params.yaml to the checked settings of every run, and from the runs to their results."""
