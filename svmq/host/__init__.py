"""The computer that a process runs on: its settings, resources, logs, ports, locks and children."""
