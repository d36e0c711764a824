"""A team's own notes: reading them, and saving a fix as one."""
