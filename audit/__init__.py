"""Two tests of the chapters themselves: they fail on a wrong library, and pass on any seed."""
