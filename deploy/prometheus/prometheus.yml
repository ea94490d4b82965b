global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: givens
    static_configs:
      - targets: ["proxy:8400"]
    # Once access keys exist, put one from `givens keys create --role read` in a file beside this one:
    # authorization:
    #   credentials_file: givens.key
