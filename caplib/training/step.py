"""One training step: the forward pass, the loss, the gradients and the update. loop.py repeats it for every batch."""

from typing import Any

import keras

from caplib.training.batches import Batch


class Objective(keras.Model):
    """A model together with the loss that training minimises. objectives.py has its `call` and its `compute_loss`."""

    def train_step(self, *arguments: Any) -> Any:
        """Keras calls this for each batch, on each device. Other backends use its own step, which does the same."""
        if keras.backend.backend() == "tensorflow":
            return self._tensorflow_step(*arguments)
        return super().train_step(*arguments)

    def _tensorflow_step(self, batch: Batch) -> dict[str, Any]:
        import tensorflow as tf

        inputs, targets, token_weights = batch

        with tf.GradientTape() as tape:  # the tape records each operation, so that it can be differentiated
            # 1. The forward pass: predict every next token from the photo and the true tokens before it.
            predictions = self(inputs, training=True)

            # 2. The loss: how little probability the true next tokens were given.
            loss = self.compute_loss(inputs, targets, predictions, token_weights, training=True)
            loss = self.optimizer.scale_loss(loss)  # only in float16, where small gradients would round to zero

        # 3. The gradients: how the loss changes with each weight.
        gradients = tape.gradient(loss, self.trainable_weights)

        # 4. The update: move each weight against its gradient. The optimizer undoes the scaling first, and adds up
        # the gradients of all devices.
        self.optimizer.apply(gradients, self.trainable_weights)

        return self.compute_metrics(inputs, targets, predictions, token_weights)
