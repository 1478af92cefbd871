"""The built-in metrics. They are plain numpy, and the tests hold them to scikit-learn's values.

Importing scikit-learn would add about a second to the start of every worker and command.
"""
