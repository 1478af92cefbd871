"""The definitions that race when a job lists none."""
