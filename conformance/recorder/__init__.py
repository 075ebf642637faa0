"""`cutproof record`: one run of a target against its real provider, saved as HAR."""
