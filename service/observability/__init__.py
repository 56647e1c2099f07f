"""What a server shows of itself: metrics, logs and the dashboard's data."""
