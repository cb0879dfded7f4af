"""Models, validation and acquisition: arrays in, arrays out."""
