"""Terminal reports. In each module, `build` makes the document that `--json` prints and `show` prints it."""
