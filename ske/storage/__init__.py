"""File access that is independent of users' formats: atomic writes, decoding and manifests."""
