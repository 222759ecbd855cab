"""The query language, sorting and result sets."""
