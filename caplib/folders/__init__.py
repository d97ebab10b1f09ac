"""What the folders of a model, a run and a study hold. None of it needs Keras."""
