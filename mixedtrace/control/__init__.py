"""Reaches a running process: to control its recording, or to start one."""
