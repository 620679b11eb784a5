"""Speed, beside the stock pipeline and beside a release."""
