"""Network architectures and the files that hold their weights."""
