# Scrapes pilotlight's own metrics. Copy /var/lib/pilotlight/token.read to the credentials file.
rule_files:
  - pilotlight.rules.yml

scrape_configs:
  - job_name: pilotlight
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/prometheus/pilotlight.token
    static_configs:
      - targets: ["127.0.0.1:7420"]
