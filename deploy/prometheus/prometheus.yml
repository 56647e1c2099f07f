global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: gvf
    authorization:
      credentials_file: ../secrets/token # Written by start.sh.
    file_sd_configs:
      - files: [targets.yml]
