"""Works out how a file is to be read."""
