"""What `givens demo` and `givens chat` are made of. Both are ordinary clients of the proxy, over HTTP."""
