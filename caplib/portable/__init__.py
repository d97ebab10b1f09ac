"""Models as ONNX graphs, which start quickly and run without Keras: for `caplib caption`, `serve` and `export`.

`conversion` writes a model's graphs, `runtime` runs them, and `captioner` keeps them and decides when to use them.
Most networks are `traced` from Keras. The two large pretrained ones, SigLIP's `tower` and the `language` model, are
written with ONNX's fused operators instead, because tracing those gives graphs that are slow to convert and to load.
Every conversion is checked against the model in Keras.
"""
