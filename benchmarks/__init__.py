"""The command lines, the result store, reports and the asv suite."""
