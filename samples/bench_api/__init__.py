"""What the Python API costs on a GPU: `PYTHONPATH=samples python -m bench_api`."""
