"""Feeds, web pages, and the folders of sites' generators."""
