apiVersion: 1
providers:
  - name: streamcode
    type: file
    options:
      path: /etc/grafana/dashboards
