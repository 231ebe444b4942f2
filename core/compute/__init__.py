"""The compiler, vector instructions, memory and threads that every compiled loop uses."""
