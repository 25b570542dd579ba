"""The asv suite. It runs against each commit's installed packages, so it imports them by absolute name."""
