"""The built-in losses. Each imports torch only when it computes, so the API can check a spec without it."""
