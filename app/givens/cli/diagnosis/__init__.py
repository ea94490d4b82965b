"""The checks behind `givens doctor`."""
