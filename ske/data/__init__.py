"""Record types and the schema. No I/O."""
