"""One resumable training loop and its objectives, and the devices that it runs on.

All that distributes training over several GPUs or machines is in this package. Importing it does not load Keras.
"""
