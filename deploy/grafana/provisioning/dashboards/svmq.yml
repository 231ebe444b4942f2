apiVersion: 1
providers:
  - name: svmq
    type: file
    options:
      path: /etc/grafana/dashboards
