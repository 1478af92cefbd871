"""What the families of gradient boosting share: their learner's loop, and the features that they generate."""
