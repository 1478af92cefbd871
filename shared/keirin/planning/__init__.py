"""From a spec and its dataset to a plan, in which every choice is settled."""
