"""The search log: what people searched for, and how often."""
