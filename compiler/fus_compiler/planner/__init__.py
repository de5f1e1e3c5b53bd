"""The optimizer: DAG to plan."""
