"""The library: its file, columns, queries, buckets and exports."""
