"""Foresees what a plan breaks, by judging the graph as it will be once the plan has run."""
