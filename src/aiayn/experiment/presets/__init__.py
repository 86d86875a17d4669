"""Full sets of values for params.yaml."""
