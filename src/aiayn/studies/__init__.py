"""The measurements beyond Tables 2 and 3: one module each. study.py says what one holds."""
