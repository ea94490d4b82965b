# docs/operations.md says what to do about each.
groups:
  - name: givens
    rules:
      - alert: GivensDown
        expr: up{job="givens"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape {{ $labels.instance }}.
      - alert: GivensFailing
        expr: sum(rate(givens_requests_total{status="5xx"}[5m])) / sum(rate(givens_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 5% of requests end in a server error.
      - alert: GivensStoreFailing
        expr: sum(rate(givens_degraded_responses_total{cause="store"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Requests are answered without the database.
      - alert: GivensAnalystFailing
        expr: >-
          (
            (sum(rate(givens_degraded_responses_total{cause=~"analyst_.*", cause!="analyst_budget"}[10m])) or vector(0))
            + (sum(rate(givens_analyst_late_failures_total{cause!~".*budget"}[10m])) or vector(0))
          )
          / sum(rate(givens_requests_total{route!="other"}[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The analyst fails on more than 5% of requests.
      - alert: GivensGateNags
        expr: >-
          sum(increase(givens_gate_blocks_total[1h])) / sum(increase(givens_turns_total{mode="enforce"}[1h])) > 0.3
          and sum(increase(givens_turns_total{mode="enforce"}[1h])) > 50
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The gate blocks more than 30% of enforced turns.
      - alert: GivensSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(givens_added_latency_seconds_bucket[10m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One request in twenty waits more than 5 seconds for its decision.
