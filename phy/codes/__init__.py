"""Error-correcting codes: bits in and bits out, LLRs back."""
