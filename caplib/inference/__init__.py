"""From photos to captions, with any encoder and decoder. None of it needs Keras."""
