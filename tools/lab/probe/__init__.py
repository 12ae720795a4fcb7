"""Drives and watches a lab from outside, for the demo, the tests and the benchmarks."""
