"""Finds the build of libmixedtrace.so that fits a system, or makes it."""
