"""What the API and the dashboard show of the stored rows."""
