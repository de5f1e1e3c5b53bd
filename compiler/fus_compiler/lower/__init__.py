"""DAG and plan to kernel IR and host steps."""
