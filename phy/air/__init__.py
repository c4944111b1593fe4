"""Applying drawn `Paths` to symbols, and the receiver that undoes them."""
