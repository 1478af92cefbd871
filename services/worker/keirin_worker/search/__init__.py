"""Search: samplers, scores and limits, and the steps by which the scheduler turns them into definitions."""
