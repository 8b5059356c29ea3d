"""Routes, schemas and access control."""
