"""`caplib caption` without the wait for Keras.

Most of the time for one photo goes on importing Keras, building the networks, tracing them and compiling them. So the
first use keeps what TensorFlow traced and what XLA compiled, and later uses run just that.
"""
