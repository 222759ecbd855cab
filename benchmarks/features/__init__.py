"""Every feature through the window, the command line and Python, at three sizes."""
