"""Sources of pictures and weights: directories, data sets and the web."""
