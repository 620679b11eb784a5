"""Turning collections, labels and pair files into candidate lists to train on."""
