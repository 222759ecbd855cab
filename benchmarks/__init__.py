"""The programs behind every figure in docs/performance.md. Run them with `python -m`."""
