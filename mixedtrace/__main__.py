"""`python -m mixedtrace` is the `mixedtrace` command."""

from mixedtrace.cli.main import main

raise SystemExit(main())
