"""The HTTP surface: proxy routes, REST, dashboard and metrics."""
