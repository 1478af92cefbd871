"""The fields of the API's records. `records.py` fills them."""
