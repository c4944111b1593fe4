"""The Keras layers that picture links are composed of. Symbols are float32 IQ pairs (batch, symbols, 2)."""
