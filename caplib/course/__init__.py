"""Running the lessons in batch, and publishing what they leave."""
