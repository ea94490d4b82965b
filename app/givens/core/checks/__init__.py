"""Tests that code can run on a reply."""
