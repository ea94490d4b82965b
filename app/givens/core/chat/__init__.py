"""Messages and histories, whatever their wire format."""
