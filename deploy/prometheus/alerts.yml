# These rules expect the workers of one consumer group to share a job, whatever its name.
groups:
  - name: streamcode
    rules:
      # A job such as kubernetes-pods holds other programs too, so there a worker is known by its metrics.
      - alert: StreamcodeDown
        expr: >-
          up{job=~"streamcode.*"} == 0
          or (up == 0 and on (job, instance) last_over_time(streamcode_healthy[6h]))
          or (absent(streamcode_healthy) and absent(up{job=~"streamcode.*"}))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A worker does not answer Prometheus, or there is none.

      - alert: StreamcodeUnhealthy
        expr: avg_over_time(streamcode_healthy[2m]) < 0.5  # a topic that fails is well for a moment at each try
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker cannot work on a topic. Its /healthz and its log say why.

      # A gap is mostly found at start-up, before the first scrape, where increase() alone would miss it.
      - alert: StreamcodeRecordsLost
        expr: >-
          increase(streamcode_lost_records_total[1h]) > 0
          or (streamcode_lost_records_total > 0 and on (job, instance) time() - process_start_time_seconds < 3600)
          or increase(streamcode_generations_total[1h]) > 0
          or (streamcode_generations_total > 0 and on (job, instance) time() - process_start_time_seconds < 3600)
        labels: {severity: critical}
        annotations:
          summary: Input was deleted or replaced before it was known to be read. The log has the offsets and the cause.

      - alert: StreamcodeArchiveBegun
        expr: >-
          increase(streamcode_prior_records_total[1h]) > 0
          or (streamcode_prior_records_total > 0 unless streamcode_prior_records_total offset 1h)
        labels: {severity: warning}
        annotations:
          summary: An archive began after its input did. Unless the topic was just adopted, its frames were deleted.

      - alert: StreamcodeStalled
        expr: streamcode_lag_records > 0 and on (job, instance, topic) increase(streamcode_records_total[5m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Records are waiting, and the worker commits none.

      - alert: StreamcodeFallingBehind
        expr: >-
          sum by (job, topic) (streamcode_lag_records) > 60 * sum by (job, topic) (rate(streamcode_records_total[5m]))
          and sum by (job, topic) (deriv(streamcode_lag_records[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The lag is over a minute's work, and growing. Add workers, up to one a partition.

      - alert: StreamcodeLagging
        expr: max by (job, topic) (streamcode_lag_seconds) > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Records wait over 15 minutes to be archived. Compare that with the input's retention.

      - alert: StreamcodeAborting
        expr: increase(streamcode_aborts_total[15m]) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Transactions keep failing. Each is retried, so nothing is lost; the log has the cause.

      - alert: StreamcodeNotSaving
        expr: >-
          sum by (job, topic) (rate(streamcode_written_bytes_total[30m]))
          > sum by (job, topic) (rate(streamcode_zstd_bytes_total[30m]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: More is written than zstd would write. Look for opaque records, evictions or tiny commits.

      - alert: StreamcodeEvicting
        expr: >-
          sum by (job, topic) (rate(streamcode_evictions_total[15m]))
          > 0.01 * sum by (job, topic) (rate(streamcode_records_total[15m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Models are dropped before they can learn. There are more live series than the limit.

      # About the data, not the service. The page and the score topic name each series.
      - alert: StreamcodeAnomalies
        expr: sum by (job, topic, reason) (increase(streamcode_alarms_total[10m])) > 0
        labels: {severity: info}
        annotations:
          summary: The detector has raised an alarm in the last 10 minutes. The worker's page shows where.
