"""Training (section 5 of the paper) and checkpoint averaging. Nothing here knows of DVC."""
