global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: svmq
    authorization:
      credentials_file: /var/lib/svmq/metrics/key
    static_configs:
      - targets: ["api:8000"]
