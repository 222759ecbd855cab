"""What can be done from Python without a library. The command line is a thin layer over it."""
