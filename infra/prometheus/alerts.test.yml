# promtool test rules infra/prometheus/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy ledger, where refusals are no failures
    interval: 1m
    input_series:
      - { series: 'countersign_database_up{job="a"}', values: 1x30 }
      - { series: 'countersign_database_warning{code="read_only"}', values: 0x30 }
      - { series: 'countersign_append_duration_seconds_count{outcome="version_conflict"}', values: 0+60x30 }
      - { series: 'countersign_gate_duration_seconds_count{tool="t",outcome="approval_required"}', values: 0+60x30 }
      - { series: 'countersign_outbox_depth{state="scheduled"}', values: 50x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 25m, exp_samples: [] }

  - name: silence
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: [{ labels: '{alertname="CountersignSilent"}', value: 1 }]

  - name: everything else at once, with one alert however many replicas report it
    interval: 1m
    input_series:
      - { series: 'countersign_database_up{job="a"}', values: 0x30 }
      - { series: 'countersign_database_warning{code="read_only",instance="1"}', values: 1x30 }
      - { series: 'countersign_database_warning{code="read_only",instance="2"}', values: 1x30 }
      - { series: 'countersign_append_duration_seconds_count{outcome="unavailable"}', values: 0+60x30 }
      - { series: 'countersign_append_duration_seconds_bucket{le="0.5"}', values: 0x30 }
      - { series: 'countersign_append_duration_seconds_bucket{le="1"}', values: 0+60x30 }
      - { series: 'countersign_append_duration_seconds_bucket{le="+Inf"}', values: 0+60x30 }
      - { series: 'countersign_gate_duration_seconds_count{tool="t",outcome="tool_failed"}', values: 0+60x30 }
      - { series: 'countersign_outcomes_unknown{instance="1"}', values: 1x30 }
      - { series: 'countersign_outcomes_unknown{instance="2"}', values: 1x30 }
      - { series: countersign_approvals_pending_age_seconds, values: 15000x30 }
      - { series: countersign_outbox_age_seconds, values: 0+60x30 }
      - { series: 'countersign_outbox_depth{state="failed"}', values: 1x30 }
      - { series: 'countersign_exporter_lag_seconds{exporter="archive"}', values: 0+60x30 }
      - { series: countersign_horizon_lag_seconds, values: 0+60x30 }
      - { series: countersign_log_lag_seconds, values: 0+60x30 }
      - { series: countersign_log_refusing, values: 1x30 }
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}) == 1)
        eval_time: 25m
        exp_samples: [{ labels: "{}", value: 13 }]
