"""Tool schemas, and converting arguments to fit them."""
