"""The failed program's installation: its versions and their API changes."""
