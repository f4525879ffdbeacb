"""The `runexp` command. Results go to standard output; progress and notes to standard error."""
