"""`keirin serve`: one model over HTTP, in the process that holds it. It needs no database, queue or worker."""
