"""What the pytest plugin does once it is used. `session.py` leads `pytest --cutproof`."""
