"""The SQLite file, its migrations, and the in-memory table that mirrors it."""
