"""The record of a run, folders of records, and the difference between rows with its verdict."""
