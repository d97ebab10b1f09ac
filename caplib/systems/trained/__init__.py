"""A model that caplib trains: its recipe, its features and its training."""
