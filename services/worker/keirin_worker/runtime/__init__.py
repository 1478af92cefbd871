"""A worker's processes: the supervisor and its slots, their leases and heartbeats, and the sweeper."""
