"""The command line: `main` dispatches to one module for each entry of `commands.COMMANDS`."""
