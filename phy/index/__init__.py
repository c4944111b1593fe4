"""Index modulation: bits in the choice of port, antenna or subcarriers, as well as in the symbols."""
