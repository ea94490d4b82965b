"""The dashboard. Its pages only read: every change is a call to the REST interface from `static/dashboard.js`."""
