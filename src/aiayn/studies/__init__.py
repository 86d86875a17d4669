"""The measurements beyond Tables 2 and 3. Each has a stage and a section of the report."""
