"""What every index offers, and who may see what in it."""
