"""Models as ONNX graphs, which start quickly and run without Keras: for `Captioner` and `caplib export`.

`conversion` writes a model's graphs, `cache` keeps them, `runtime` runs them, and `running` decides when to do so.
Most networks are `traced` from Keras. The two large pretrained ones, SigLIP's `tower` and the `language` model, are
written with ONNX's fused operators instead, because tracing those gives graphs that are slow to convert and to load.
Every conversion is checked against the model in Keras.
"""
