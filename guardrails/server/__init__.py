"""The HTTP service and its console. `routes.py` lists what it serves, and who may ask for it."""
