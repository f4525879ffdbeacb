"""Works out how a file is to be read. Every guess about its cells is made here."""
