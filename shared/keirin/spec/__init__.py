"""The job spec: marshmallow schemas, and the frozen records that they load."""
