"""From photos to captions, with any encoder and decoder. Only `loading` needs Keras."""
