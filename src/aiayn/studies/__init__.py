"""The studies beyond Tables 2 and 3, with one module each, and the whole report that has them.

catalogue.py says what a study's module holds, and report.py makes the report.
"""
