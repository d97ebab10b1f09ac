"""Training. Read step.py first, which has one step, then objectives.py for the loss, and loop.py for the epochs.

All that distributes training over several GPUs or machines is in this package. Importing it does not load Keras.
"""
