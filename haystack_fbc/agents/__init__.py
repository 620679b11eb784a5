"""The archive as tools for a language model: in Haystack, and over MCP."""
