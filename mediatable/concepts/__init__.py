"""The model interface, recipes, training, evaluation and model files."""
