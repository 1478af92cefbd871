"""What all learners share, whichever library they train with."""
