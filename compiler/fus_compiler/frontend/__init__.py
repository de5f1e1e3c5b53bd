"""Source text to DAG."""
