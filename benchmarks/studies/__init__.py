"""One module for each paper whose experiments `benchmarks.study` regenerates."""
