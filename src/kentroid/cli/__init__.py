"""The command line: parse, call a front, print."""

from kentroid.cli.app import main as main
