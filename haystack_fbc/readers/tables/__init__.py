"""Files of rows: JSON, CSV and Excel."""
