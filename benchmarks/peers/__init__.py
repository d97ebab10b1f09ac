"""What caplib is timed against. These run in an environment of their own, and import nothing of caplib."""
