groups:
  - name: gvf
    rules:
      - alert: GvfDiverged
        expr: gvf_diverged_gvfs > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} GVFs of {{ $labels.horde }} have diverged, and predict nothing until they are reset."

      # The floor keeps a GVF that is still very good from raising it.
      - alert: GvfErrorRising
        expr: |
          gvf_relative_error > 0.5
          and gvf_relative_error > 1.5 * avg_over_time(gvf_relative_error[1h] offset 15m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The error of {{ $labels.gvf }} in {{ $labels.horde }} is well above that of the hour before."

      # One that was never trusted is no news.
      - alert: GvfTrustLost
        expr: |
          avg_over_time(gvf_prediction_trusted[10m]) < 0.2
          and avg_over_time(gvf_prediction_trusted[1h] offset 15m) > 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The answers of {{ $labels.gvf }} for {{ $labels.stream }} of {{ $labels.horde }} are now in doubt."

      - alert: GvfIntervalsTooNarrow
        expr: gvf_coverage < 0.7
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The outcomes of {{ $labels.gvf }} in {{ $labels.horde }} often lie outside its intervals."

      - alert: GvfSignalFaulty
        expr: gvf_faulty_signals > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A sensor of {{ $labels.horde }} gives readings that are left out. The server's log names it."

      # A false alarm soon ends, so this waits. Its kind may change while it is on, which must not start the wait again.
      - alert: GvfAlarmOn
        expr: sum without (kind) (gvf_alarm) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The stream {{ $labels.stream }} of {{ $labels.horde }} is unlike itself, in {{ $labels.signal }}."

      # Also for one that began and ended between two scrapes.
      - alert: GvfAlarmBegan
        expr: increase(gvf_alarms_total[5m]) > 0
        labels: {severity: info}
        annotations:
          summary: "An alarm of {{ $labels.horde }} began in the last five minutes. Its list of alarms says why."

      # Off-policy traces come in spikes, so medians are compared. Prometheus 3 stores the quantile 1 as 1.0.
      - alert: GvfTraceBlowingUp
        expr: |
          quantile_over_time(0.5, gvf_horde_trace_norm{quantile=~"1|1.0"}[5m])
          > 100 * (quantile_over_time(0.5, gvf_horde_trace_norm{quantile=~"1|1.0"}[1h] offset 15m) > 0)
          or quantile_over_time(0.5, gvf_horde_trace_norm{quantile=~"1|1.0"}[5m]) > 1e9
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The largest trace in {{ $labels.horde }} is blowing up. Lower lambda, or use wis-td."

      - alert: GvfStreamSilent
        expr: time() - gvf_prediction_timestamp_seconds > 120
        labels: {severity: warning}
        annotations:
          summary: "The stream {{ $labels.stream }} of {{ $labels.horde }} is silent, so its predictions are stale."

      # A horde that has not changed needs no checkpoint.
      - alert: GvfCheckpointStale
        expr: |
          time() - (gvf_checkpoint_timestamp_seconds or gvf_opened_timestamp_seconds) > 1800
          and gvf_journal_entries > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.horde }} has had no checkpoint for half an hour, so its journal keeps growing."

      - alert: GvfHordeFailing
        expr: gvf_available == 0 or gvf_store_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.horde }} is unavailable, or its store cannot be written. The server's log says why."

      - alert: GvfChangesSetAside
        expr: gvf_set_aside_changes > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.horde }} lacks acknowledged changes that recovery could not apply. Its set_aside lists them."

      # One server that stands by for another is no fault.
      - alert: GvfServerDown
        expr: absent(gvf_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No server is both reachable and ready.
