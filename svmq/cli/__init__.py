"""The command line: a thin shell over `Client`. Modules here import little, so that help is instant."""
