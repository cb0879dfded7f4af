"""The preset `kind: ceria`: built slabs of CeO₂ with named sites for a single metal atom."""
