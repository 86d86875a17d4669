"""The report's sections, as data made from `Results`, and the writer that turns them into files.

section.py says what a section is. studies/report.py puts these and the studies' sections together.
"""
