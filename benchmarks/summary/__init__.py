"""The figures of the README and docs/performance.md: `python -m benchmarks.summary`."""
