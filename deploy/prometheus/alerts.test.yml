# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a sound worker raises nothing, even while it catches up
    interval: 1m
    input_series:
      - {series: 'up{job="streamcode", instance="a"}', values: 1x90}
      - {series: 'process_start_time_seconds{job="streamcode", instance="a"}', values: 0x90}
      - {series: 'streamcode_healthy{job="streamcode", instance="a"}', values: 0 0 1x88}
      - {series: 'streamcode_lost_records_total{job="streamcode", instance="a"}', values: 0x90}
      - {series: 'streamcode_lag_records{job="streamcode", instance="a", partition="0"}', values: 900000-5000x90}
      - {series: 'streamcode_records_total{job="streamcode", instance="a"}', values: 0+60000x90}
      - {series: 'streamcode_aborts_total{job="streamcode", instance="a"}', values: 0x30 2x59}
      - {series: 'streamcode_evictions_total{job="streamcode", instance="a"}', values: 0+10x90}
      - {series: 'streamcode_written_bytes_total{job="streamcode", instance="a"}', values: 0+100x90}
      - {series: 'streamcode_zstd_bytes_total{job="streamcode", instance="a"}', values: 0+400x90}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - name: a worker that stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="streamcode", instance="a"}', values: 1 1 0x5}
    alert_rule_test:
      - {alertname: StreamcodeDown, eval_time: 3m, exp_alerts: []}
      - alertname: StreamcodeDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamcode, instance: a}
            exp_annotations: {summary: "A worker does not answer Prometheus, or there is none."}

  - name: in a job that others share, only a worker that stops answering counts
    interval: 1m
    input_series:
      - {series: 'up{job="kubernetes-pods", instance="other"}', values: 0x20}
      - {series: 'up{job="kubernetes-pods", instance="a"}', values: 1x20}
      - {series: 'streamcode_healthy{job="kubernetes-pods", instance="a"}', values: 1x20}
      - {series: 'up{job="kubernetes-pods", instance="b"}', values: 1x9 0x10}
      - {series: 'streamcode_healthy{job="kubernetes-pods", instance="b"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: StreamcodeDown, eval_time: 9m, exp_alerts: []}
      - alertname: StreamcodeDown
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, job: kubernetes-pods, instance: b}
            exp_annotations: {summary: "A worker does not answer Prometheus, or there is none."}

  - name: no worker at all
    interval: 1m
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: [{labels: '{alertname="StreamcodeDown"}', value: 1}]

  - name: brokers out of reach, with records waiting
    interval: 1m
    input_series:
      - &up {series: 'up{job="streamcode", instance="a"}', values: 1x90}
      - {series: 'streamcode_healthy{job="streamcode", instance="a"}', values: 1 0x20}
      - {series: 'streamcode_lag_records{job="streamcode", instance="a", partition="0"}', values: 40x20}
      - {series: 'streamcode_records_total{job="streamcode", instance="a"}', values: 500x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="StreamcodeUnhealthy"}', value: 1}
          - {labels: '{alertname="StreamcodeStalled"}', value: 1}

  - name: a gap found before the first scrape, and one found later
    interval: 1m
    input_series:
      - {series: 'up{job="streamcode", instance="a"}', values: 1x100}
      - {series: 'process_start_time_seconds{job="streamcode", instance="a"}', values: 0x100}
      - {series: 'streamcode_lost_records_total{job="streamcode", instance="a"}', values: 7x89 9x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: &lost [{labels: '{alertname="StreamcodeRecordsLost"}', value: 1}]}
      - {expr: *firing, eval_time: 80m, exp_samples: []}
      - {expr: *firing, eval_time: 92m, exp_samples: *lost}

  - name: an input that was made anew
    interval: 1m
    input_series:
      - *up
      - {series: 'streamcode_generations_total{job="streamcode", instance="a"}', values: 0x9 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 12m, exp_samples: *lost}

  - name: an archive that begins after its input did, before the first scrape
    interval: 1m
    input_series:
      - *up
      - {series: 'streamcode_prior_records_total{job="streamcode", instance="a"}', values: 5200x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: [{labels: '{alertname="StreamcodeArchiveBegun"}', value: 1}]}
      - {expr: *firing, eval_time: 70m, exp_samples: []}

  - name: a topic in trouble is named, though its neighbour works
    interval: 1m
    input_series:
      - *up
      - {series: 'process_start_time_seconds{job="streamcode", instance="a"}', values: 0x40}
      - {series: 'streamcode_records_total{job="streamcode", instance="a", topic="good"}', values: 0+600x40}
      - {series: 'streamcode_lag_records{job="streamcode", instance="a", topic="good", partition="0"}', values: 9x40}
      - {series: 'streamcode_lag_seconds{job="streamcode", instance="a", topic="good", partition="0"}', values: 3x40}
      - {series: 'streamcode_records_total{job="streamcode", instance="a", topic="bad"}', values: 5x40}
      - {series: 'streamcode_lag_records{job="streamcode", instance="a", topic="bad", partition="0"}', values: 9x40}
      - {series: 'streamcode_lag_seconds{job="streamcode", instance="a", topic="bad", partition="0"}', values: 0+60x40}
      - {series: 'streamcode_lost_records_total{job="streamcode", instance="a", topic="bad"}', values: 7x40}
    promql_expr_test:
      - expr: count by (alertname, topic) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="StreamcodeStalled", topic="bad"}', value: 1}
          - {labels: '{alertname="StreamcodeLagging", topic="bad"}', value: 1}
          - {labels: '{alertname="StreamcodeRecordsLost", topic="bad"}', value: 1}

  - name: input that outruns the workers
    interval: 1m
    input_series:
      - *up
      - {series: 'streamcode_lag_records{job="streamcode", instance="a", partition="0"}', values: 0+20000x40}
      - &records {series: 'streamcode_records_total{job="streamcode", instance="a"}', values: 0+60000x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 25m, exp_samples: [{labels: '{alertname="StreamcodeFallingBehind"}', value: 1}]}

  - name: failing transactions, churning series and no saving
    interval: 1m
    input_series:
      - *up
      - *records
      - {series: 'streamcode_aborts_total{job="streamcode", instance="a"}', values: 0+1x60}
      - {series: 'streamcode_evictions_total{job="streamcode", instance="a"}', values: 0+6000x60}
      - {series: 'streamcode_written_bytes_total{job="streamcode", instance="a"}', values: 0+500x60}
      - {series: 'streamcode_zstd_bytes_total{job="streamcode", instance="a"}', values: 0+400x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="StreamcodeAborting"}', value: 1}
          - {labels: '{alertname="StreamcodeEvicting"}', value: 1}
          - {labels: '{alertname="StreamcodeNotSaving"}', value: 1}

  - name: an alarm of the detector
    interval: 1m
    input_series:
      - *up
      - {series: 'streamcode_alarms_total{job="streamcode", instance="a", topic="plant", reason="level"}', values: 0x20 1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 22m, exp_samples: [{labels: '{alertname="StreamcodeAnomalies"}', value: 1}]}
      - {expr: *firing, eval_time: 35m, exp_samples: []}
