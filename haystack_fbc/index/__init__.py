"""What every index offers, whether it is a folder or on a server, and the first stage that searches it."""
