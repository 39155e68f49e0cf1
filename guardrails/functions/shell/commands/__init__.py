"""The commands that a script runs, with their options and the commands that they wrap."""
