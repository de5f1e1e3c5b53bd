"""Times the samples with run-time control flow: `python -m bench_control`."""
