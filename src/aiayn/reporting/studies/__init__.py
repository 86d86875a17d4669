"""The report's section on each study: its words, its tables and its figure."""
