# Every replica reports the same database, so gauges are combined with max. For several ledgers in one Prometheus,
# add the label that tells them apart to each aggregation.
groups:
  - name: countersign
    rules:
      - alert: CountersignSilent
        expr: absent(countersign_database_up)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No process reports metrics, so no other alert can fire.

      - alert: CountersignDatabaseDown
        expr: max by (job) (countersign_database_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} cannot read the database."

      - alert: CountersignDatabaseWarning
        expr: max by (code) (countersign_database_warning) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The database needs attention: {{ $labels.code }}. `countersign status` gives the remedy."

      - alert: CountersignAppendsFailing
        expr: >-
          sum(rate(countersign_append_duration_seconds_count{outcome=~"unavailable|defect"}[5m]))
          / sum(rate(countersign_append_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: More than 1% of appends fail. A call that cannot be recorded does not run.

      - alert: CountersignAppendsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(countersign_append_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One append in a hundred takes over 500 ms. Look at the pool and the database's disk.

      - alert: CountersignToolFailing
        expr: >-
          sum by (tool) (rate(countersign_gate_duration_seconds_count{outcome=~"tool_failed|unavailable|defect"}[10m]))
          / sum by (tool) (rate(countersign_gate_duration_seconds_count[10m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than a fifth of the calls to {{ $labels.tool }} fail.

      - alert: CountersignUnknownOutcomes
        expr: max(countersign_outcomes_unknown) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An outside effect may or may not have happened. Run `countersign actions unresolved`.

      - alert: CountersignApprovalWaiting
        expr: max(countersign_approvals_pending_age_seconds) > 4 * 3600
        labels: { severity: warning }
        annotations:
          summary: A request has waited four hours. Run `countersign approvals list`.

      - alert: CountersignOutboxStalled
        expr: max(countersign_outbox_age_seconds) > 300
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A job has been due for five minutes. See whether a worker is running.

      - alert: CountersignJobsFailed
        expr: max(countersign_outbox_depth{state="failed"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A job has used up its attempts. Run `countersign jobs list`.

      - alert: CountersignExporterBehind
        expr: max by (exporter) (countersign_exporter_lag_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Exporter {{ $labels.exporter }} is five minutes behind. Run `countersign exporters list`.

      - alert: CountersignHorizonHeld
        expr: max(countersign_horizon_lag_seconds) > 60
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: An open transaction holds back every exporter and tail. `countersign status` names it.

      - alert: CountersignUnsealed
        expr: max(countersign_log_lag_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An entry has waited five minutes to be sealed. Check that a worker runs.

      - alert: CountersignNotSigning
        expr: max(countersign_log_refusing) > 0
        labels: { severity: critical }
        annotations:
          summary: The log no longer extends its last checkpoint. Run `countersign status` and `countersign verify`.
