"""Starts a program with the recorder inside it."""
