"""The Qt desktop application, which displays a library and submits edits to it."""
