"""The first stage: named steps from a query to a shortlist."""
