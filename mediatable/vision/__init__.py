"""The stages of a bag-of-words pipeline, as functions and estimators on arrays."""
