"""Files that are one document: text, Markdown, LaTeX, Word and PDF."""
