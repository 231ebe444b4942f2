"""The dashboard: pages rendered on the server, behind the same gate as the API."""
