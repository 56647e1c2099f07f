apiVersion: 1
providers:
  - name: gvf-server
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
