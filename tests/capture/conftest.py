from tests.adapters.conftest import cutproof, in_a_fresh_folder

__all__ = ["cutproof", "in_a_fresh_folder"]
