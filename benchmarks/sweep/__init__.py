"""Every operator of the records beside ATen: `python -m benchmarks.sweep`."""
