"""`python -m kconsole`."""

from kconsole.cli.main import main

main()
