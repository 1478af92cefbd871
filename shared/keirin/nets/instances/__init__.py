"""What the families that predict from their training rows share: a learnt distance, an index, and a learner."""
