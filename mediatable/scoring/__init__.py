"""The supervised process that decodes and scores pictures."""
