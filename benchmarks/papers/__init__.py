"""The published experiments, each as one command."""
