"""A job is plain data; an executor runs jobs, one framework to a process."""
