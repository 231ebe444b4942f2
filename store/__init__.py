"""Everything that is kept: settings, the ledger, the model registry and files."""
