"""Searches on dev for vote settings and rules, and the correction of training labels."""
