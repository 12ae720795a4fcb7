"""The benchmarks that `./run bench` runs."""
