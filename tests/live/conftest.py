# These need servers that are not installed here, so they run only when a file is named on the command line.
collect_ignore_glob = ["test_*.py"]
