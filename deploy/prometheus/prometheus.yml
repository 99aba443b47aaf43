# The parts to merge into a Prometheus server's settings. Scrape one web process: each gives the
# figures of the whole node.
rule_files: [spinenode-alerts.yml]

scrape_configs:
  - job_name: spinenode
    scheme: https
    authorization:
      credentials_file: spinenode.token  # from `spinenode users token NAME`
    tls_config:
      ca_file: spinenode-ca.crt
    static_configs:
      - targets: ["spinenode.example.org:8080"]
