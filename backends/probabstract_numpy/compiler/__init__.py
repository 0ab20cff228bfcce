"""Elementwise arithmetic as machine code, through LLVM. It takes a tenth of a second to load, so import it late."""
