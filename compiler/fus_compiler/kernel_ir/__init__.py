"""What one thread does, as scalar statements that any C dialect can print."""
