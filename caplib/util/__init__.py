"""Small helpers that know nothing of captioning."""
