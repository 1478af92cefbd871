"""The HTTP API. It stores rows and blobs and sends ids; it parses no table and loads no torch.

`model_server` serves one model without any of that, and shares the modules that know nothing of the store.
"""
