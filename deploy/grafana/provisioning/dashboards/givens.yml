apiVersion: 1
providers:
  - name: Givens
    type: file
    options:
      path: /etc/grafana/dashboards
