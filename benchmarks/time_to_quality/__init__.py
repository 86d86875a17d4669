"""The parts of benchmarks/quality.py. docs/time-to-quality.md gives the method."""
