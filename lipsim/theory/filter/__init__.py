"""A forward-backward filter for the decision variable, given behaviour and anything that it emits."""
