# Each alert fires for the series that is ill, and not for the healthy ones beside it. Run: promtool test rules FILE
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: diverged
    interval: 1m
    input_series:
      - {series: 'gvf_diverged_gvfs{horde="ill"}', values: 0 0 2 2 0}
      - {series: 'gvf_diverged_gvfs{horde="well"}', values: 0x4}
    alert_rule_test:
      - eval_time: 2m
        alertname: GvfDiverged
        exp_alerts:
          - exp_labels: {horde: ill, severity: critical}
            exp_annotations: {summary: "2 GVFs of ill have diverged, and predict nothing until they are reset."}
      - {eval_time: 4m, alertname: GvfDiverged}

  - name: error rising
    interval: 1m
    input_series:
      - {series: 'gvf_relative_error{horde="h", gvf="ill"}', values: 0.3x90 0.8x30}
      - {series: 'gvf_relative_error{horde="h", gvf="always hard"}', values: 0.9x120}
      - {series: 'gvf_relative_error{horde="h", gvf="still good"}', values: 0.01x90 0.1x30}
      - {series: 'gvf_relative_error{horde="h", gvf="a blip"}', values: 0.3x90 0.8x3 0.3x30}
    alert_rule_test:
      - {eval_time: 93m, alertname: GvfErrorRising}
      - eval_time: 105m
        alertname: GvfErrorRising
        exp_alerts:
          - exp_labels: {horde: h, gvf: ill, severity: warning}
            exp_annotations: {summary: The error of ill in h is well above that of the hour before.}

  - name: trust lost
    interval: 1m
    input_series:
      - {series: 'gvf_prediction_trusted{horde="h", gvf="g", stream="ill"}', values: 1x90 0x30}
      - {series: 'gvf_prediction_trusted{horde="h", gvf="g", stream="well"}', values: 1x120}
      - {series: 'gvf_prediction_trusted{horde="h", gvf="g", stream="never trusted"}', values: 0x120}
      - {series: 'gvf_prediction_trusted{horde="h", gvf="g", stream="a blip"}', values: 1x97 0x3 1x30}
    alert_rule_test:
      - {eval_time: 93m, alertname: GvfTrustLost}
      - eval_time: 105m
        alertname: GvfTrustLost
        exp_alerts:
          - exp_labels: {horde: h, gvf: g, stream: ill, severity: warning}
            exp_annotations: {summary: The answers of g for ill of h are now in doubt.}

  - name: intervals too narrow
    interval: 1m
    input_series:
      - {series: 'gvf_coverage{horde="h", gvf="ill"}', values: 0.9x10 0.5x40}
      - {series: 'gvf_coverage{horde="h", gvf="well"}', values: 0.88x50}
      - {series: 'gvf_coverage{horde="h", gvf="adapting"}', values: 0.9x30 0.5x20}
    alert_rule_test:
      - eval_time: 45m
        alertname: GvfIntervalsTooNarrow
        exp_alerts:
          - exp_labels: {horde: h, gvf: ill, severity: warning}
            exp_annotations: {summary: The outcomes of ill in h often lie outside its intervals.}

  - name: signal faulty
    interval: 1m
    input_series:
      - {series: 'gvf_faulty_signals{horde="ill"}', values: 0 1 1 1}
      - {series: 'gvf_faulty_signals{horde="a burst"}', values: 0 0 0 1}
    alert_rule_test:
      - eval_time: 3m
        alertname: GvfSignalFaulty
        exp_alerts:
          - exp_labels: {horde: ill, severity: warning}
            exp_annotations: {summary: A sensor of ill gives readings that are left out. The server's log names it.}

  - name: trace blowing up
    interval: 1m
    input_series:
      - {series: 'gvf_horde_trace_norm{horde="ill", quantile="1"}', values: 20x90 5000x30}
      - {series: 'gvf_horde_trace_norm{horde="ill from the start", quantile="1.0"}', values: 1e12x120}
      - {series: 'gvf_horde_trace_norm{horde="ill in Prometheus 3", quantile="1.0"}', values: 20x90 5000x30}
      - {series: 'gvf_horde_trace_norm{horde="a spike", quantile="1"}', values: 20x98 1e12 20x30}
      - {series: 'gvf_horde_trace_norm{horde="just begun", quantile="1"}', values: 0x90 20x30}
    alert_rule_test:
      - eval_time: 101m
        alertname: GvfTraceBlowingUp
        exp_alerts:
          - exp_labels: {horde: ill, quantile: "1", severity: warning}
            exp_annotations: {summary: "The largest trace in ill is blowing up. Lower lambda, or use wis-td."}
          - exp_labels: {horde: ill in Prometheus 3, quantile: "1.0", severity: warning}
            exp_annotations:
              summary: The largest trace in ill in Prometheus 3 is blowing up. Lower lambda, or use wis-td.
          - exp_labels: {horde: ill from the start, quantile: "1.0", severity: warning}
            exp_annotations:
              summary: The largest trace in ill from the start is blowing up. Lower lambda, or use wis-td.

  - name: stream silent
    interval: 1m
    input_series:
      - {series: 'gvf_prediction_timestamp_seconds{horde="h", stream="ill"}', values: 0+60x5 300x10}
      - {series: 'gvf_prediction_timestamp_seconds{horde="h", stream="well"}', values: 0+60x15}
    alert_rule_test:
      - {eval_time: 6m, alertname: GvfStreamSilent}
      - eval_time: 8m
        alertname: GvfStreamSilent
        exp_alerts:
          - exp_labels: {horde: h, stream: ill, severity: warning}
            exp_annotations: {summary: "The stream ill of h is silent, so its predictions are stale."}

  - name: checkpoint stale
    interval: 1m
    input_series:
      - {series: 'gvf_checkpoint_timestamp_seconds{horde="ill"}', values: 0x60}
      - {series: 'gvf_journal_entries{horde="ill"}', values: 1+100x60}
      - {series: 'gvf_opened_timestamp_seconds{horde="never saved"}', values: 0x60}
      - {series: 'gvf_journal_entries{horde="never saved"}', values: 1+100x60}
      - {series: 'gvf_checkpoint_timestamp_seconds{horde="idle"}', values: 0x60}
      - {series: 'gvf_journal_entries{horde="idle"}', values: 0x60}
      - {series: 'gvf_opened_timestamp_seconds{horde="well"}', values: 0x60}
      - {series: 'gvf_checkpoint_timestamp_seconds{horde="well"}', values: 0+60x60}
      - {series: 'gvf_journal_entries{horde="well"}', values: 50x60}
    alert_rule_test:
      - {eval_time: 30m, alertname: GvfCheckpointStale}
      - eval_time: 40m
        alertname: GvfCheckpointStale
        exp_alerts:
          - exp_labels: {horde: ill, severity: warning}
            exp_annotations: {summary: "ill has had no checkpoint for half an hour, so its journal keeps growing."}
          - exp_labels: {horde: never saved, severity: warning}
            exp_annotations:
              summary: never saved has had no checkpoint for half an hour, so its journal keeps growing.

  - name: horde failing
    interval: 1m
    input_series:
      - {series: 'gvf_available{horde="lost"}', values: 0x5}
      - {series: 'gvf_available{horde="full"}', values: 1x5}
      - {series: 'gvf_store_writable{horde="full"}', values: 0x5}
      - {series: 'gvf_available{horde="well"}', values: 1x5}
      - {series: 'gvf_store_writable{horde="well"}', values: 1x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: GvfHordeFailing
        exp_alerts:
          - exp_labels: {horde: lost, severity: critical}
            exp_annotations: {summary: "lost is unavailable, or its store cannot be written. The server's log says why."}
          - exp_labels: {horde: full, severity: critical}
            exp_annotations: {summary: "full is unavailable, or its store cannot be written. The server's log says why."}

  - name: alarm on
    interval: 1m
    input_series:
      - {series: 'gvf_alarm{horde="h", stream="pump", signal="flow", kind="spike"}', values: _ 1 stale}
      - {series: 'gvf_alarm{horde="h", stream="pump", signal="flow", kind="shift"}', values: _ _ 1 1 stale}
      - {series: 'gvf_alarm{horde="h", stream="a blip", signal="flow", kind="spike"}', values: _ _ 1 stale}
    alert_rule_test:
      - eval_time: 2m
        alertname: GvfAlarmOn
        exp_alerts:
          - exp_labels: {horde: h, stream: pump, signal: flow, severity: warning}
            exp_annotations: {summary: "The stream pump of h is unlike itself, in flow."}
      - {eval_time: 4m, alertname: GvfAlarmOn}

  - name: alarm began
    interval: 1m
    input_series:
      - {series: 'gvf_alarms_total{horde="ill"}', values: 0x3 1x10}
      - {series: 'gvf_alarms_total{horde="ill long ago"}', values: 7x14}
    alert_rule_test:
      - eval_time: 4m
        alertname: GvfAlarmBegan
        exp_alerts:
          - exp_labels: {horde: ill, severity: info}
            exp_annotations: {summary: An alarm of ill began in the last five minutes. Its list of alarms says why.}
      - {eval_time: 10m, alertname: GvfAlarmBegan}

  - name: changes set aside
    interval: 1m
    input_series:
      - {series: 'gvf_set_aside_changes{horde="ill"}', values: 0 1 1 0}
      - {series: 'gvf_set_aside_changes{horde="well"}', values: 0x3}
    alert_rule_test:
      - eval_time: 2m
        alertname: GvfChangesSetAside
        exp_alerts:
          - exp_labels: {horde: ill, severity: critical}
            exp_annotations:
              summary: ill lacks acknowledged changes that recovery could not apply. Its set_aside lists them.
      - {eval_time: 3m, alertname: GvfChangesSetAside}

  - name: server down
    interval: 1m
    input_series:
      - {series: 'gvf_ready{instance="owner"}', values: 1x5 stale}
      - {series: 'gvf_ready{instance="standing by"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: GvfServerDown}
      - eval_time: 9m
        alertname: GvfServerDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No server is both reachable and ready.}
