"""Lets ``torchrun`` and ``accelerate launch`` start the command as a module."""

from haystack_fbc_training.cli import main

main()
