"""What every index offers, the two kinds of index, and applying changes to them."""
