"""Speed and accuracy beside ATen: python -m benchmarks --help"""
