"""The database: transactions, tables and their schema."""
